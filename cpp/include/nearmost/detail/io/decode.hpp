// Turns the sections of a saved file into an index, after checking that no search could leave its
// arrays.
#pragma once

#include "nearmost/detail/io/decode_codes.hpp"
#include "nearmost/detail/io/encode.hpp"
#include "nearmost/detail/methods/tree_index.hpp"
#include "nearmost/detail/plan/filter_planner.hpp"
#include "nearmost/detail/tree/balls.hpp"

namespace nearmost::detail {

inline bool is_dynamic(const SectionReader& sections) { return sections.bytes_of("dynamic") > 0; }

class Decoder {
 public:
  using MetricSource = Metric (*)(const std::string& name, const Parameters&);

  explicit Decoder(const SectionReader& sections)
      : sections_(sections),
        job_(sections.job()),
        index_(sections.setting<Summary>("index", 1)[0]) {
    if ((index_.rows == 0 && !is_dynamic(sections)) || index_.rows > max_rows ||
        index_.columns == 0 ||
        index_.columns > (index_.sparse == 1 ? INT64_MAX : max_dense_columns)) {
      throw_corrupt("it has ", index_.rows, " rows and ", index_.columns, " columns");
    }
    if (index_.algorithm < Algorithm::brute || index_.algorithm > Algorithm::ball_tree ||
        index_.element > Element::bit || index_.sparse > 1 ||
        (index_.sparse == 1 &&
         (index_.algorithm != Algorithm::brute || index_.element != Element::float64))) {
      throw_corrupt("its algorithm or its type of rows is not valid");
    }
  }

  /// The values are trusted; a filter that meets a bad one refuses it.
  Rows rows() const { return index_.sparse == 1 ? sparse_rows() : dense_rows(); }

  const Summary& summary() const { return index_; }

  Parameters parameters() const {
    Parameters parameters;
    for (const std::string& name : sections_.names_after("metric.")) {
      const std::string section = "metric." + name;
      const auto values = sections_.setting<double>(section, sections_.bytes_of(section) / 8);
      parameters[name].assign(values.begin(), values.end());
    }
    return parameters;
  }

  std::shared_ptr<const IndexImpl> index(MetricSource metrics) const {
    if (is_dynamic(sections_)) throw_invalid("this is a saved DynamicIndex; use load_dynamic");
    return with_row_options(plain_index(metrics));
  }

  /// Gives an index of the saved rows its groups, and the numbers that `nan_policy` kept.
  std::shared_ptr<const IndexImpl> with_row_options(std::shared_ptr<const IndexImpl> index) const {
    if (sections_.bytes_of("groups") > 0) {
      index = std::make_shared<GroupedIndex>(index,
                                             sections_.array<std::int64_t>("groups", index_.rows));
    }
    if (sections_.bytes_of("omit.size") == 0) return index;
    const std::uint64_t size = sections_.setting<std::uint64_t>("omit.size", 1)[0];
    const auto numbers = sections_.array<Id>(
        "omit.numbers", sections_.bytes_of("omit.numbers") > 0 ? index_.rows : 0);
    const bool ascend = !sections_.checks_arrays() ||
                        std::ranges::adjacent_find(numbers, std::greater_equal{}) == numbers.end();
    if (size == 0 || size > max_rows || !ascend ||
        (!numbers.empty() && numbers[numbers.size() - 1] >= size)) {
      throw_corrupt("the numbers of its rows are not valid");
    }
    return std::make_shared<OmittingIndex>(index, numbers, size);
  }

 private:
  std::shared_ptr<const IndexImpl> plain_index(MetricSource metrics) const {
    const std::string metric = sections_.word("metric");
    if (metric == "precomputed") {
      if (!sections_.checks_arrays()) return std::make_shared<PrecomputedIndex>(rows());
      return std::make_shared<PrecomputedIndex>(rows(), Options{.copy = false});
    }
    const Parameters saved = parameters();
    // A tree whose points are the unchanged rows saves only the points.
    const bool has_rows =
        index_.algorithm == Algorithm::brute || sections_.bytes_of("rows.values") > 0;
    const Rows data = has_rows ? rows() : Rows{.columns = index_.columns};
    const MetricSpace space = read_space(metrics(metric, saved), data, saved);
    if (index_.algorithm == Algorithm::brute) {
      return std::make_shared<ScanIndex>(
          space, data,
          ScanIndex::Planner{plan_all_filters, {}, read_codes(sections_, space, data)});
    }
    const TreeKind& kind = index_.algorithm == Algorithm::ball_tree ? ball_tree : kd_tree;
    if (!kind.suits(space.traits())) {
      throw_corrupt("its tree cannot bound the metric ", metric);
    }
    if (!has_rows && !space.is_plain()) throw_corrupt("'rows.values' has 0 bytes");
    // Version 1 lacks some parameters of the present embeddings, and so holds other points.
    if (sections_.version() == 1 && space.metric().parameters().size() > saved.size()) {
      return TreeIndex::build(kind, space, data, index_.leaf_size, false, job_);
    }
    return std::make_shared<TreeIndex>(kind, space, read_tree(space.point_columns()),
                                       space.is_plain() ? Rows{} : data);
  }

  MetricSpace read_space(const Metric& metric, const Rows& stored, const Parameters& saved) const {
    FitData data{stored, job_, {}, saved};
    if (saved.contains("box_size")) data.box_size = saved.at("box_size");
    // Since version 2, everything that a metric takes from the rows is among its parameters.
    if (sections_.version() > 1) data.rows.rows = 0;
    const MetricSpace space(metric, data, index_.scale);
    int exponent = 0;
    if (std::frexp(index_.scale, &exponent) != 0.5 ||
        (index_.scale != 1 && !space.traits().embedding)) {
      throw_corrupt("its scale is ", index_.scale);
    }
    return space;
  }

  Rows dense_rows() const {
    if (index_.element == Element::bit) {
      const std::size_t bytes = divide_up(index_.columns, 8);
      return owned_rows(sections_.array<std::uint8_t>("rows.values", index_.rows * bytes),
                        index_.rows, bytes)
          .as_bits(index_.columns);
    }
    return Rows{.element = index_.element}.typed([&]<class T>(const T*) {
      return owned_rows(sections_.array<T>("rows.values", index_.rows * index_.columns),
                        index_.rows, index_.columns);
    });
  }

  Rows sparse_rows() const {
    const std::size_t count = sections_.bytes_of("rows.values") / sizeof(double);
    const Rows rows =
        owned_rows(sections_.array<double>("rows.values", count),
                   sections_.array<std::int64_t>("rows.offsets", index_.rows + 1),
                   sections_.array<std::int64_t>("rows.indices", count), index_.columns);
    if (rows.stored_values() != count) throw_corrupt("its offsets do not end with its values");
    if (sections_.checks_arrays()) check_structure(rows, Role::data);
    return rows;
  }

  Coordinates coordinates(const std::string& name, std::size_t count) const {
    if (sections_.bytes_of(name + "32") == 0) return {.wide = sections_.array<double>(name, count)};
    return {.narrow = sections_.array<float>(name + "32", count)};
  }

  Tree read_tree(std::size_t columns) const {
    const std::size_t nodes = sections_.bytes_of("tree.nodes") / sizeof(Node);
    if (nodes == 0 || !std::has_single_bit(nodes + 1) || nodes / 2 >= index_.rows ||
        index_.leaf_size == 0) {
      throw_corrupt("its tree has ", nodes, " nodes and a leaf size of ", index_.leaf_size);
    }
    const bool boxes = index_.algorithm == Algorithm::kd_tree;
    const Tree tree{columns,
                    index_.leaf_size,
                    sections_.array<Node>("tree.nodes", nodes),
                    sections_.array<Id>("tree.order", index_.rows),
                    coordinates("tree.points", round_up(index_.rows, Tree::block_size) * columns),
                    coordinates("tree.boxes", boxes ? Tree::box_values(nodes, columns) : 0),
                    sections_.array<double>("tree.balls", boxes ? 0 : nodes * (columns + 1))};
    if (sections_.checks_arrays()) {
      check_nodes(tree);
      check_permutation(tree.order, job_);
      const auto check = [](auto piece) {
        if (!all_finite(piece.data(), piece.size())) throw_corrupt("a point is not finite");
      };
      for_pieces(std::span<const double>(tree.points.wide), job_, check);
      for_pieces(std::span<const float>(tree.points.narrow), job_, check);
    }
    return tree;
  }

  void check_nodes(const Tree& tree) const {
    for_pieces(std::span<const Node>(tree.nodes), job_, [&](std::span<const Node> piece) {
      for (const Node& node : piece) {
        const auto number = static_cast<std::size_t>(&node - tree.nodes.data());
        const Range expected = number == 0
                                   ? Range{0, tree.size()}
                                   : tree.nodes[(number - 1) / 2].range().part(1 - number % 2, 2);
        if (node.begin != expected.begin || node.end != expected.end ||
            node.column >= tree.columns || node.all_equal > 1) {
          throw_corrupt("node ", number, " is not valid");
        }
      }
    });
  }

  const SectionReader& sections_;
  Job& job_;
  Summary index_;
};

}  // namespace nearmost::detail
