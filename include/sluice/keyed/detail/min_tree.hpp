#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <sluice/types/units.hpp>

namespace sluice::detail {

/// An array of times that knows which is the earliest. The times are the second half of the nodes,
/// and any other node i is the earlier of nodes 2i and 2i + 1.
template <class Nodes>
class BasicMinTree {
 public:
  BasicMinTree() = default;
  BasicMinTree(std::size_t count, Duration time) : nodes_(2 * count, time) {}
  explicit BasicMinTree(Nodes nodes) : nodes_{std::move(nodes)} {}

  [[nodiscard]] bool empty() const noexcept { return nodes_.empty(); }
  [[nodiscard]] Duration earliest() const noexcept { return nodes_[1]; }

  [[nodiscard]] Duration at(std::size_t index) const noexcept { return nodes_[count() + index]; }

  [[nodiscard]] std::size_t earliest_index() const noexcept {
    std::size_t node = 1;
    while (node < count()) {
      node = nodes_[2 * node] == earliest() ? 2 * node : 2 * node + 1;
    }
    return node - count();
  }

  void set(std::size_t index, Duration time) noexcept {
    for (std::size_t node = count() + index; node > 0 && nodes_[node] != time; node /= 2) {
      nodes_[node] = time;
      time = std::min(time, nodes_[node ^ 1]);
    }
  }

  /// Works out all other nodes from the times, as after a `set` that was cut short.
  void rebuild() noexcept {
    for (std::size_t node = count() - 1; node > 0; --node) {
      nodes_[node] = std::min(nodes_[2 * node], nodes_[2 * node + 1]);
    }
  }

  [[nodiscard]] std::size_t heap_bytes() const noexcept { return nodes_.size() * sizeof(Duration); }

 private:
  [[nodiscard]] std::size_t count() const noexcept { return nodes_.size() / 2; }

  Nodes nodes_;
};

using MinTree = BasicMinTree<std::vector<Duration>>;

}  // namespace sluice::detail
