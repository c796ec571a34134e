#pragma once

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace sluice::detail {

/// A radix tree of texts, each with some numbers. It finds those that another text starts with. The
/// texts are given by iterators, so reverse ones make it a tree of suffixes.
class PrefixTree {
 public:
  template <class Iterator>
  void add(Iterator next, Iterator end, std::size_t number) {
    Node* node = &root_;
    while (next != end) {
      Node* child = find_child(*node, *next);
      if (child == nullptr) {
        node->initials.push_back(*next);
        child = &node->children.emplace_back();
        child->label.assign(next, end);
      }
      const auto [in_label, in_text] =
          std::mismatch(child->label.begin(), child->label.end(), next, end);
      split(*child, static_cast<std::size_t>(in_label - child->label.begin()));
      node = child;
      next = in_text;
    }
    node->numbers.push_back(number);
  }

  /// Appends the numbers of every text that this one starts with.
  template <class Iterator>
  void find(Iterator next, Iterator end, std::vector<std::size_t>& numbers) const {
    for (const Node* node = &root_; next != end;) {
      node = find_child(*node, *next);
      if (node == nullptr) return;
      const std::string& label = node->label;
      if (end - next < std::ssize(label)) return;
      if (label.size() > 1 && !std::equal(label.begin(), label.end(), next)) return;
      next += std::ssize(label);
      for (const std::size_t number : node->numbers) {
        numbers.push_back(number);
      }
    }
  }

 private:
  struct Node {
    std::string label;
    /// The first letter of each child's label.
    std::string initials;
    std::vector<Node> children;
    std::vector<std::size_t> numbers;
  };

  template <class AnyNode>
  static AnyNode* find_child(AnyNode& node, char initial) noexcept {
    for (std::size_t index = 0; index < node.initials.size(); ++index) {
      if (node.initials[index] == initial) return &node.children[index];
    }
    return nullptr;
  }

  /// Cuts a node's label to `length`. What the node had goes to a child with the rest of the label.
  static void split(Node& node, std::size_t length) {
    if (length == node.label.size()) return;
    Node rest = std::exchange(node, Node{});
    node.label = rest.label.substr(0, length);
    rest.label.erase(0, length);
    node.initials.push_back(rest.label.front());
    node.children.push_back(std::move(rest));
  }

  Node root_;
};

}  // namespace sluice::detail
