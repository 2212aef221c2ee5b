// Lists the pairs of rows within a radius in tree order, which is faster than query_pairs().
#pragma once

#include "nearmost/detail/methods/pair_rule.hpp"

namespace nearmost::detail {

inline void require_pair_list(std::size_t pairs) {
  require_memory(16 * static_cast<double>(pairs), "the list of pairs",
                 "use a smaller radius, or count the pairs");
}

/// An output of PairRule, for one radius and a tree that is joined with itself.
class PairLister {
 public:
  /// `batches` counts the pairs of all the listers, in batches, for the memory check.
  PairLister(const Tree& tree, std::atomic<std::size_t>& batches, Job& job)
      : tree_(tree), batches_(batches), job_(job) {}

  std::vector<std::array<Id, 2>>& result() { return pairs_; }

  void add_pair(std::size_t /*bin*/, std::size_t query, std::size_t position) {
    constexpr std::size_t batch = 4096;
    pairs_.push_back({tree_.order[query], tree_.order[position]});
    if (pairs_.size() % batch != 0) return;
    job_.checkpoint();
    const std::size_t batches = ++batches_;
    if (batches % 1024 == 0) require_pair_list(batches * batch);
  }

  void add_node(std::size_t bin, std::size_t query, std::size_t node) {
    const Range positions = tree_.nodes[node].range();
    for (std::size_t at = positions.begin; at < positions.end; ++at) add_pair(bin, query, at);
  }

  void add_nodes(std::size_t bin, std::size_t group, std::size_t node) {
    const Range members = tree_.nodes[group].range();
    for (std::size_t at = members.begin; at < members.end; ++at) add_node(bin, at, node);
  }

  static bool add_block(const Bins& /*bins*/, Range /*undecided*/, const PairBlock& /*block*/) {
    return false;
  }

 private:
  const Tree& tree_;
  std::atomic<std::size_t>& batches_;
  Job& job_;
  std::vector<std::array<Id, 2>> pairs_;
};

/// Returns two rows for each pair, the lower first. The order of the pairs depends on the tree
/// alone.
inline Buffer<std::int64_t> list_pairs(const IndexImpl& index, double radius,
                                       const SearchOptions& options) {
  if (!(radius >= 0)) throw_invalid("radius must not be negative or NaN, but is ", radius);
  const StoredTree& stored = tree_for_pairs(index);
  Job job(options.threads, &options.progress, stored.size());
  std::atomic<std::size_t> batches{0};
  const auto lists = bin_pairs({stored, nullptr, stored.tree(), {&radius, 1}, job}, options.stats,
                               [&] { return PairLister(stored.tree(), batches, job); });
  std::vector<std::size_t> starts{0};
  for (const auto& list : lists) starts.push_back(starts.back() + list.size());
  require_pair_list(starts.back());
  Buffer<std::int64_t> ends(2 * starts.back());
  job.for_each(lists.size(), job.threads_for(cost::copy_row(ends.size())), [&](std::size_t i) {
    std::int64_t* out = ends.data() + 2 * starts[i];
    for (const auto [first, second] : lists[i]) {
      *out++ = std::min(first, second);
      *out++ = std::max(first, second);
    }
  });
  return ends;
}

}  // namespace nearmost::detail
