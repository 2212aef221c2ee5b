// Sorts the pairs of a query and a row into bins by their distance, for many radii in one
// traversal.
#pragma once

#include "nearmost/detail/methods/bins.hpp"
#include "nearmost/detail/tree/dual_tree_traverser.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"

namespace nearmost::detail {

inline const StoredTree& tree_for_pairs(const IndexImpl& index) {
  const auto* tree = dynamic_cast<const StoredTree*>(&index);
  if (tree == nullptr) {
    throw_invalid("counting pairs needs a KD-tree or a ball tree, and a metric that it can bound");
  }
  // Each query of such a metric has a scale of its own, so no one converter serves a node of them.
  if (tree->space()->traits().embeds_asymmetrically) {
    throw_invalid("counting pairs does not work with inner_product; use count_radius");
  }
  return *tree;
}

struct PairProblem {
  const StoredTree& index;
  const Rows* given;    ///< the queries, or null to pair each position with the later ones
  const Tree& queries;  ///< the tree of the queries; the index's own if `given` is null
  std::span<const double> radii;
  Job& job;
};

/// For DualTreeTraverser. Two nodes' pairs all go into one bin as soon as no radius lies between
/// their smallest and largest distance. `Output` is told the bin of every pair within some radius:
/// see PairCounter.
template <class Output>
class PairRule : PairProblem {
 public:
  using State = Range;  ///< the radii that are still undecided (see Bins)

  /// For the queries under `root`.
  PairRule(const PairProblem& problem, std::size_t root, Output& output,  // NOLINT(*-member-init)
           Stats& stats)
      : PairProblem(problem),
        rows_(index.tree()),
        output_(output),
        stats_(stats),
        row_(index.space()->prepared_columns()),
        point_(rows_.columns),
        bins_(radii, widest_converter(queries.nodes[root].range())) {}

  bool score(std::size_t group, std::size_t node, Range& undecided) {
    if (given == nullptr && rows_.nodes[node].end <= queries.nodes[group].begin) return false;
    undecided = bins_.still_undecided(undecided, index.bounds().node_to_node(queries, group, node));
    if (undecided.size() > 0 || !all_pairs_count(group, node)) return true;
    if (undecided.begin < bins_.last()) output_.add_nodes(undecided.begin, group, node);
    return false;
  }

  bool is_base(std::size_t group, std::size_t node) const {
    return rows_.is_leaf(node) ||
           (rows_.nodes[node].all_equal != 0 && all_pairs_count(group, node));
  }

  void base_case(std::size_t group, std::size_t node, Range undecided) {
    const Range members = queries.nodes[group].range();
    const Range positions = rows_.nodes[node].range();
    if (!rows_.is_leaf(node)) {  // its rows are equal, so the first stands for them all
      for (std::size_t query = members.begin; query < members.end; ++query) {
        const std::size_t bin = bin_of(query, positions.begin, undecided);
        if (bin < bins_.last()) output_.add_node(bin, query, node);
      }
      return;
    }
    for (std::size_t q = members.begin; q < members.end; q += PairBlock::max_queries) {
      for (std::size_t p = positions.begin; p < positions.end; p += PairBlock::max_positions) {
        if (++stats_.leaves % (1 + 64 / rows_.columns) == 0) job.checkpoint();
        const PairBlock block = fill({q, std::min(q + PairBlock::max_queries, members.end)},
                                     {p, std::min(p + PairBlock::max_positions, positions.end)});
        stats_.distances += block.size();
        if (!output_.add_block(bins_, undecided, block)) add_each(block, undecided);
      }
    }
  }

 private:
  /// In a self-join, a pair counts only if its row's position is after its query's.
  bool all_pairs_count(std::size_t group, std::size_t node) const {
    return given != nullptr || rows_.nodes[node].begin >= queries.nodes[group].end;
  }

  /// Converters differ only in their slack, so the one with the largest holds for all the queries.
  BoundConverter widest_converter(Range members) {
    BoundConverter widest;
    for (std::size_t query = members.begin; query < members.end; ++query) {
      const BoundConverter converter = index.space()->converter(row_of(query), point_of(query));
      if (converter.slack() >= widest.slack()) widest = converter;
    }
    return widest;
  }

  const double* point_of(std::size_t query) {
    queries.read(query, point_.data());
    return point_.data();
  }

  const double* row_of(std::size_t query) {
    if (index.space()->points_are_rows()) return point_of(query);
    const Rows& source = given == nullptr ? index.originals() : *given;
    index.space()->reload(source, queries.order[query], 1, row_.data());
    return row_.data();
  }

  PairBlock fill(Range members, Range positions) {
    double* out = reduced_;
    std::size_t pairs = members.size() * positions.size();
    for (std::size_t query = members.begin; query < members.end; ++query) {
      index.bounds().distances(point_of(query), positions, out);
      if (given == nullptr && query >= positions.begin) {
        const std::size_t earlier = std::min(query + 1, positions.end) - positions.begin;
        std::fill_n(out, earlier, infinity);
        pairs -= earlier;
      }
      out += positions.size();
    }
    simd::store(out, simd::splat(infinity));
    return {members, positions, pairs, reduced_};
  }

  /// Finds the bin of each pair that may be within the largest radius.
  void add_each(const PairBlock& block, Range undecided) {
    const bool some_are_beyond = undecided.size() > 0 && undecided.end == bins_.last();
    Id slots[PairBlock::capacity];
    CandidateBlock near{reduced_, slots};
    near.add(reduced_, {0, block.size()},
             some_are_beyond ? bins_.rounding_band(undecided.end - 1).high : infinity);
    const auto width = static_cast<Id>(block.positions.size());
    for (std::size_t i = 0; i < near.size; ++i) {
      const std::size_t query = block.queries.begin + slots[i] / width;
      const std::size_t position = block.positions.begin + slots[i] % width;
      if (given == nullptr && position <= query) continue;
      const std::size_t bin =
          bin_of(query, position, bins_.still_undecided(undecided, {reduced_[i], reduced_[i]}));
      if (bin < bins_.last()) output_.add_pair(bin, query, position);
    }
  }

  /// Computes the pair's exact distance if a radius is still undecided.
  std::size_t bin_of(std::size_t query, std::size_t position, Range undecided) {
    if (undecided.size() == 0) return undecided.begin;
    ++stats_.measured;
    return bins_.bin_of(index.distance(row_of(query), position, scratch_), undecided);
  }

  const Tree& rows_;
  Output& output_;
  Stats& stats_;
  std::vector<double> row_;
  std::vector<double> point_;
  std::vector<double> scratch_;
  Bins bins_;
  alignas(64) double reduced_[PairBlock::capacity];
};

/// Traverses subtrees of the queries in parallel, each with an output of its own, and returns the
/// outputs' results. Neither the subtrees nor their order depends on the number of threads.
template <class MakeOutput>
auto bin_pairs(const PairProblem& problem, Stats* stats, const MakeOutput& make_output) {
  const Tree& queries = problem.queries;
  // Each subtree pays for its own Bins, so many radii make for few subtrees.
  const std::size_t members =
      std::max({queries.size() / 1024, problem.radii.size(), std::size_t{32}});
  const std::size_t tasks = std::size_t{1}
                            << std::min(queries.depth(), Tree::depth_for(queries.size(), members));
  std::vector<std::remove_reference_t<decltype(make_output().result())>> results(tasks);
  std::vector<Stats> work(tasks);
  const double cost = static_cast<double>(queries.size()) * cost::tree_query(0);
  problem.job.for_each(tasks, problem.job.threads_for(cost), [&](std::size_t task) {
    const std::size_t root = tasks - 1 + task;
    auto output = make_output();
    Stats done;
    PairRule rule(problem, root, output, done);
    DualTreeTraverser(queries, problem.index.tree(), rule, done)
        .visit(root, 0, {0, problem.radii.size()});
    results[task] = std::move(output.result());
    work[task] = done;
    problem.job.advance(queries.nodes[root].range().size());
  });
  if (stats != nullptr) {
    for (const Stats& done : work) *stats += done;
    stats->record(problem.index.plan());
  }
  return results;
}

}  // namespace nearmost::detail
