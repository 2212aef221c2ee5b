// Times the steps that detail/core/cost_model.hpp estimates, for `python -m bench refit`.
//
// Each line of output is a time in nanoseconds, and then the steps that the model says it consists
// of: a cost's name, how often the step is taken, and its units as the library counts them. A cost
// is fitted to the first kind of line that names it, so simple steps come before compound ones.
#include <cstdio>
#include <random>

#include <nearmost/nearmost.hpp>

#include "timing.hpp"

namespace {

using namespace nearmost;
using namespace nearmost::detail;
using cost::real;
using Sizes = std::initializer_list<std::size_t>;

struct Step {
  template <class Count, class Units>
  Step(const char* cost_name, Count times, Units size)
      : name(cost_name), count(static_cast<double>(times)), units(static_cast<double>(size)) {}

  const char* name;
  double count;
  double units;
};

void report(double nanoseconds, const std::vector<Step>& steps) {
  std::printf("%g", nanoseconds);
  for (const Step& step : steps) std::printf(" %s %g %g", step.name, step.count, step.units);
  std::puts("");
}

std::mt19937 generator;

/// More values than a processor's caches hold.
constexpr std::size_t pool_size = std::size_t{1} << 25U;

template <class Draw>
auto pool_of(const Draw& draw) {
  Buffer<decltype(draw())> values(pool_size);
  for (std::size_t i = 0; i < pool_size; ++i) values[i] = draw();
  return values;
}

/// Some rows, and queries that are drawn like them.
struct Problem {
  Rows data;
  Rows queries;
};

template <class T>
Problem cut_from(const Buffer<T>& pool, std::size_t rows, std::size_t columns,
                 std::size_t queries) {
  return {Rows::dense(pool.data(), rows, columns),
          Rows::dense(pool.data() + rows * columns, queries, columns)};
}

const auto reals = pool_of([] { return std::uniform_real_distribution<float>()(generator); });
const auto bits = pool_of([] { return static_cast<std::uint8_t>(generator() % 2); });

Problem dense(std::size_t rows, std::size_t columns, std::size_t queries = 0) {
  return cut_from(reals, rows, columns, queries);
}

constexpr std::size_t sparse_columns = 4096;

/// Each row has one value in each of `size` equal bands of columns.
Rows sparse(std::size_t rows, std::size_t size) {
  const std::size_t band = sparse_columns / size;
  Buffer<double> values(rows * size);
  Buffer<std::int64_t> offsets(rows + 1);
  Buffer<std::int64_t> columns(rows * size);
  for (std::size_t i = 0; i <= rows; ++i) offsets[i] = static_cast<std::int64_t>(i * size);
  for (std::size_t i = 0; i < rows * size; ++i) {
    values[i] = std::uniform_real_distribution<double>(0.1, 1)(generator);
    columns[i] = static_cast<std::int64_t>(i % size * band + generator() % band);
  }
  return owned_rows(values, offsets, columns, sparse_columns);
}

Dataset dataset_of(const Rows& data, const Metric& metric) {
  Job job(1);
  return {MetricSpace(data, metric, {}, job), data};
}

BruteForce scan_of(const Rows& data, const Metric& metric, Plan filter) {
  return BruteForce(data, {.metric = metric, .copy = false, .threads = 1, .first_filter = filter});
}

double reading_time(const Rows& data, const Metric& metric) {
  const Dataset dataset = dataset_of(data, metric);
  RowReader reader(dataset.space);
  [[maybe_unused]] volatile double last = 0;
  const auto use = [&](std::size_t /*row*/, const auto* point) { last = *point; };
  return best_time([&] { reader.for_points(data, {0, data.rows}, use); });
}

/// The time of one exact distance to a random row, in batches as a result set asks for them.
double refining_time(const Rows& data, const PreparedQuery& query, const Metric& metric) {
  const Dataset dataset = dataset_of(data, metric);
  constexpr std::size_t count = 100'000;
  std::array<Id, 16> rows{};
  std::array<double, rows.size()> distances{};
  std::vector<double> scratch;
  const auto refine = [&] {
    for (std::size_t done = 0; done < count; done += rows.size()) {
      for (Id& row : rows) row = static_cast<Id>(generator() % data.rows);
      dataset.distances(query, rows, distances.data(), scratch);
    }
  };
  return best_time(refine) / count;
}

void time_dense_rows(std::size_t columns) {
  const std::size_t rows = pool_size / columns;
  const Rows data = dense(rows, columns).data;
  const Step read{"read_row", rows, columns};
  Job job(1);
  report(best_time([&] { copy_rows(data, job); }), {{"copy_row", rows, columns}});
  report(reading_time(data, Euclidean{}), {read});
  report(reading_time(data, Cosine{}), {read, {"embed_row", rows, columns}});
  report(best_time([&] { scan_of(data, Euclidean{}, Plan::int8); }),
         {read, {"quantize_row", rows, columns}});
  const std::vector<double> query(columns, 0.5);
  report(refining_time(data, {.row = query.data()}, Euclidean{}), {{"refine_row", 1, columns}});
}

void time_sparse_rows(std::size_t size) {
  const Rows data = sparse(pool_size / 8 / size, size);
  const SparseRow query = SparseRow::of(data, 0);
  report(refining_time(data, {.sparse = &query}, Cosine{}), {{"merge_rows", 1, 2 * size}});
  report(best_time([&] { scan_of(data, Cosine{}, Plan::postings); }),
         {{"post_row", data.rows, size}});
}

/// The time and the work of a search, which must run the given plan and no other.
std::pair<double, Stats> search(const Searchable& index, const Rows& queries, std::size_t k,
                                Plan plan) {
  Stats work;
  Neighbors found = index.query(Points(queries), k, {.threads = 1, .stats = &work});
  Stats expected;
  expected.record(plan);
  if (work.plans != expected.plans) throw std::logic_error("a search did not keep to its plan");
  const auto again = [&] {
    index.query(Points(queries), k, found.distances.data(), found.indices.data(), {.threads = 1});
  };
  return {best_time(again), work};
}

/// Reports a scan. `steps` are those that each row takes, for all the queries together.
void time_scan(const Problem& problem, const Metric& metric, Plan filter, std::vector<Step> steps,
               std::size_t k = 1) {
  const auto& [data, queries] = problem;
  const auto [time, work] = search(scan_of(data, metric, filter), queries, k, filter);
  for (Step& step : steps) step.count *= real(data.rows);
  const double candidates = real(k) * std::log2(real(data.rows) / real(k)) * 0.75;
  steps.emplace_back("scan_query", queries.rows, candidates);
  steps.push_back(data.is_sparse()
                      ? Step{"merge_rows", work.measured, 2 * data.stored_values() / data.rows}
                      : Step{"refine_row", work.measured, data.columns});
  report(time, steps);
}

void time_quantized_scans(std::size_t columns) {
  using Layout = Panels<ByteProducts>;
  constexpr std::size_t queries = 1'000;
  const Step compare{"quantized_vector", real(queries) / Layout::vector_rows,
                     real(Layout::steps_for(columns)) * ByteProducts::step_cost};
  for (const std::size_t rows : Sizes{4'000, 60'000}) {
    for (const std::size_t k : Sizes{1, 10, 50}) {
      time_scan(dense(rows, columns, queries), Euclidean{}, Plan::int8, {compare}, k);
    }
  }
}

/// The queries fit one block, so each row is read once.
void time_other_dense_scans(std::size_t columns) {
  constexpr std::size_t rows = 30'000;
  constexpr std::size_t queries = 64;
  const double floats = simd::lanes<float>;
  const double doubles = simd::lanes<double>;
  const Problem problem = dense(rows, columns, queries);
  const Step read{"read_row", 1, columns};
  const Step centre{"centre_row", 1, columns};
  for (const std::size_t block : Sizes{8, 64, 256}) {
    time_scan(dense(rows, columns, block), Euclidean{}, Plan::gemm_float32,
              {read, centre, {"gemm_vector", real(block) / floats, columns}});
  }
  time_scan(problem, Euclidean{}, Plan::differences,
            {{"read_row", 0.25, columns}, {"difference_pair", queries, real(columns) / floats}});
  time_scan(problem, Canberra{}, Plan::lower_bounds,
            {read, centre, {"lower_bound_vector", queries / doubles, columns}});
  const Step direct{"direct_pair", queries, real(columns) / (columns <= 16 ? 2 : doubles)};
  time_scan(problem, Euclidean{}, Plan::direct, {read, direct});
  for (const double p : {3.0, 5.0, 8.0}) {
    time_scan(dense(rows / 10, columns, queries), Minkowski(p), Plan::direct,
              {read, direct, {"column_products", queries * columns, p}});
  }
}

void time_bit_scan(std::size_t words) {
  constexpr std::size_t queries = 1'000;
  time_scan(cut_from(bits, 30'000, 32 * words, queries), Jaccard{}, Plan::bits,
            {{"bit_vector", real(queries) / simd::lanes<std::int32_t>, words}});
}

void time_sparse_scan(std::size_t size) {
  constexpr std::size_t queries = 500;
  time_scan({sparse(60'000, size), sparse(queries, size)}, Cosine{}, Plan::postings,
            {{"posting_pair", queries, real(size * size) / sparse_columns}});
}

void time_tree(std::size_t columns) {
  constexpr std::size_t rows = 200'000;
  const Problem problem = dense(rows, columns, columns < 8 ? 10'000 : 500);
  const Rows& data = problem.data;
  const Rows& queries = problem.queries;
  report(best_time([&] { KdTree(Points(data), {.threads = 1}); }),
         {{"copy_row", rows, columns}, {"split_row", rows * std::log2(rows / 64.0), columns}});
  for (const std::size_t leaf_size : Sizes{16, 100}) {
    const KdTree tree(data, {.leaf_size = leaf_size, .threads = 1});
    for (const std::size_t k : Sizes{1, 10, 50}) {
      const auto [time, work] = search(tree, queries, k, Plan::kd_tree);
      report(time, {{"tree_query", queries.rows, real(work.measured) / real(queries.rows)},
                    {"leaf_row", work.distances, columns},
                    {"visit_leaf", work.leaves, columns}});
    }
  }
}

}  // namespace

int main() {
  for (const std::size_t columns : Sizes{8, 32, 128, 512}) time_dense_rows(columns);
  for (const std::size_t size : Sizes{4, 16, 64, 128}) time_sparse_rows(size);
  for (const std::size_t columns : Sizes{16, 64, 256}) time_quantized_scans(columns);
  for (const std::size_t columns : Sizes{16, 32, 96, 256}) time_other_dense_scans(columns);
  for (const std::size_t words : Sizes{2, 8, 32}) time_bit_scan(words);
  for (const std::size_t size : Sizes{8, 32, 64, 128}) time_sparse_scan(size);
  for (const std::size_t columns : Sizes{2, 3, 5, 8, 12, 16}) time_tree(columns);
}
