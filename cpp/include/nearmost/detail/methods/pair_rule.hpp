// Walks a tree of queries and a tree of rows together, and bins two nodes' pairs all at once when
// no radius falls between their bounds.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "nearmost/detail/methods/bins.hpp"
#include "nearmost/detail/tree/stored_tree.hpp"
#include "nearmost/searchable.hpp"

namespace nearmost::detail {

inline const StoredTree& tree_for_pairs(const Searchable& index) {
  const auto* tree = dynamic_cast<const StoredTree*>(&index.impl());
  if (tree == nullptr) {
    throw_invalid("counting pairs needs a KD-tree or a ball tree, and a metric that it can bound");
  }
  // Each of its queries has a scale of its own, so no one margin holds for a node of them.
  if (tree->space()->traits().moves_queries) {
    throw_invalid("counting pairs does not work with inner_product; use count_radius");
  }
  return *tree;
}

struct PairProblem {
  const StoredTree& index;
  const Rows* given;    ///< the queries; null pairs each position with the later ones
  const Tree& queries;  ///< of those
  std::span<const double> radii;
  Job& job;
};

/// The sink is told the bin of each pair within some radius: see PairCounter.
template <class PairSink>
class PairWalk : PairProblem {
 public:
  /// Bins the pairs of the queries under `root`.
  static Stats run(const PairProblem& problem, std::size_t root, PairSink& writer) {
    PairWalk walk(problem, root, writer);
    walk.visit(root, 0, {0, problem.radii.size()});
    return walk.stats_;
  }

 private:
  PairWalk(const PairProblem& problem, std::size_t root, PairSink& writer)  // NOLINT(*-member-init)
      : PairProblem(problem),
        bounds_(index.geometry()),
        rows_(index.tree()),
        sink_(writer),
        row_(index.space()->prepared_columns()),
        point_(rows_.columns),
        bins_(radii, widest_margin(queries.nodes[root].range())) {}

  /// Margins differ only in their slack, so this one holds for all of these queries.
  BoundConverter widest_margin(Range members) {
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

  /// `group` is a node of the queries. The two trees are opened a level at a time.
  void visit(std::size_t group, std::size_t node, Range open) {
    const Range members = queries.nodes[group].range();
    const Range positions = rows_.nodes[node].range();
    if (given == nullptr && positions.end <= members.begin) return;
    const bool all_pair = given != nullptr || positions.begin >= members.end;
    open = bins_.narrow(open, bounds_.between(queries, group, node));
    const bool opens = all_pair ? !rows_.is_terminal(node) : !rows_.is_leaf(node);
    if (open.size() == 0 && all_pair) {
      ++stats_.pruned;
      if (open.begin < bins_.last()) sink_.add_nodes(open.begin, group, node);
    } else if (opens && std::bit_width(node + 1) <= std::bit_width(group + 1) + 1) {
      ++stats_.splits;
      for (const std::size_t child : {2 * node + 1, 2 * node + 2}) visit(group, child, open);
    } else if (!queries.is_leaf(group)) {
      for (const std::size_t child : {2 * group + 1, 2 * group + 2}) visit(child, node, open);
    } else if (rows_.is_leaf(node)) {
      scan(members, positions, open);
    } else {
      for (std::size_t query = members.begin; query < members.end; ++query) {
        point_of(query);
        descend(query, node, open);
      }
    }
  }

  /// A leaf of queries spans too many rows to go on together. This one's point is in point_.
  void descend(std::size_t query, std::size_t node, Range open) {
    const Node& record = rows_.nodes[node];
    open = bins_.narrow(open, bounds_.around(point_.data(), node));
    if (open.size() == 0 || record.all_equal != 0) {
      ++stats_.pruned;
      const std::size_t bin = bin_of(query, record.begin, open);
      if (bin < bins_.last()) sink_.add_node(bin, query, node);
    } else if (rows_.is_leaf(node)) {
      scan({query, query + 1}, record.range(), open);
    } else {
      ++stats_.splits;
      for (const std::size_t child : {2 * node + 1, 2 * node + 2}) descend(query, child, open);
    }
  }

  void scan(Range members, Range positions, Range open) {
    for (std::size_t q = members.begin; q < members.end; q += KeyBlock::most_members) {
      for (std::size_t p = positions.begin; p < positions.end; p += KeyBlock::most_positions) {
        if (++stats_.leaves % 32 == 0) job.checkpoint();
        const KeyBlock block = fill({q, std::min(q + KeyBlock::most_members, members.end)},
                                    {p, std::min(p + KeyBlock::most_positions, positions.end)});
        stats_.distances += block.size();
        if (!sink_.add_block(bins_, open, block)) add_each(block, open);
      }
    }
  }

  KeyBlock fill(Range members, Range positions) {
    double* out = keys_;
    std::size_t pairs = members.size() * positions.size();
    for (std::size_t query = members.begin; query < members.end; ++query) {
      bounds_.keys(point_of(query), positions, out);
      if (given == nullptr && query >= positions.begin) {
        const std::size_t earlier = std::min(query + 1, positions.end) - positions.begin;
        std::fill_n(out, earlier, infinity);
        pairs -= earlier;
      }
      out += positions.size();
    }
    simd::store(out, simd::splat(infinity));
    return {members, positions, pairs, keys_};
  }

  void add_each(const KeyBlock& block, Range open) {
    const bool some_are_beyond = open.size() > 0 && open.end == bins_.last();
    const auto threshold = simd::splat(some_are_beyond ? bins_.doubt(open.end - 1).high : infinity);
    Id slots[KeyBlock::room];
    std::size_t kept = 0;
    for_vectors(block.size(), [&](std::size_t at, std::uint32_t live) {
      const std::uint32_t chosen = simd::at_most(simd::load(keys_ + at), threshold) & live;
      simd::store(slots + kept,
                  simd::pack(simd::lane_numbers<simd::Ids>() + static_cast<Id>(at), chosen));
      kept += simd::count(chosen);
    });
    const auto width = static_cast<Id>(block.positions.size());
    for (const Id slot : std::span(slots, kept)) {
      const std::size_t query = block.members.begin + slot / width;
      const std::size_t position = block.positions.begin + slot % width;
      if (given == nullptr && position <= query) continue;
      const std::size_t bin =
          bin_of(query, position, bins_.narrow(open, {keys_[slot], keys_[slot]}));
      if (bin < bins_.last()) sink_.add_pair(bin, query, position);
    }
  }

  /// Measures the pair if a radius is still open.
  std::size_t bin_of(std::size_t query, std::size_t position, Range open) {
    if (open.size() == 0) return open.begin;
    ++stats_.measured;
    const auto id = static_cast<Id>(position);
    double distance = 0;
    index.measure({.row = row_of(query)}, {&id, 1}, &distance, scratch_);
    return bins_.bin_of(distance, open);
  }

  const NodeBounds& bounds_;
  const Tree& rows_;
  PairSink& sink_;
  std::vector<double> row_;
  std::vector<double> point_;
  std::vector<double> scratch_;
  Bins bins_;
  Stats stats_;
  alignas(64) double keys_[KeyBlock::room];
};

/// Walks subtrees of the queries, each into a sink of its own, and returns the sinks' results.
/// Neither the subtrees nor their order depends on the number of threads.
template <class MakeSink>
auto walk_pairs(const PairProblem& problem, Stats* stats, const MakeSink& make_sink) {
  const Tree& queries = problem.queries;
  // Each subtree pays for a Bins, so many radii make for few subtrees.
  const std::size_t members =
      std::max({queries.size() / 1024, problem.radii.size(), std::size_t{32}});
  const std::size_t level = std::min(queries.depth(), Tree::depth_for(queries.size(), members));
  const std::size_t tasks = std::size_t{1} << level;
  std::vector<std::remove_reference_t<decltype(make_sink().result())>> results(tasks);
  std::vector<Stats> work(tasks);
  const double pairs = static_cast<double>(queries.size() * problem.index.size());
  problem.job.for_each(tasks, problem.job.threads_for(pairs), [&](std::size_t task) {
    auto writer = make_sink();
    work[task] = PairWalk<decltype(writer)>::run(problem, tasks - 1 + task, writer);
    results[task] = std::move(writer.result());
    problem.job.advance(queries.nodes[tasks - 1 + task].range().size());
  });
  if (stats != nullptr) {
    for (const Stats& done : work) *stats += done;
  }
  return results;
}

}  // namespace nearmost::detail
