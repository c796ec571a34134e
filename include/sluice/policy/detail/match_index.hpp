#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/matcher.hpp>
#include <sluice/policy/detail/pattern.hpp>
#include <sluice/policy/detail/prefix_tree.hpp>
#include <sluice/policy/detail/request_values.hpp>

namespace sluice::detail {

/// Narrows a policy's matches down to the few that a request may fit, so that a check does not grow
/// with the policy. Each match is filed under the literal starts or ends of one of its conditions:
/// those that it shares with the fewest others.
class MatchIndex {
 public:
  MatchIndex() = default;

  explicit MatchIndex(const std::vector<Matcher>& matchers) {
    const Frequencies frequencies = count_literals(matchers);
    for (std::size_t number = 0; number < matchers.size(); ++number) {
      const Matcher::Condition* condition = rarest_condition(matchers[number], frequencies);
      if (condition == nullptr) {
        always_.push_back(number);
        continue;
      }
      for (const Pattern& pattern : condition->patterns) {
        file(rarest_literal(condition->attribute, pattern, frequencies).first, number);
      }
    }
  }

  /// Sets `numbers` to those of the matches that the request may fit, in rising order.
  void find(const RequestValues& request, std::vector<std::size_t>& numbers) const {
    numbers.clear();
    for (const std::size_t number : always_) {
      numbers.push_back(number);
    }
    for (const Trees& trees : trees_) {
      if (!request[trees.attribute]) continue;
      trees.find(*request[trees.attribute], numbers);
      if (trees.attribute == AttributeNames::path && request.path().differ()) {
        trees.find(request.path().written, numbers);
      }
    }
    std::sort(numbers.begin(), numbers.end());
    numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  }

 private:
  struct Literal {
    AttributeId attribute;
    bool is_suffix;
    std::string_view text;

    bool operator<(const Literal& other) const noexcept {
      return std::tie(attribute, is_suffix, text) <
             std::tie(other.attribute, other.is_suffix, other.text);
    }
  };

  struct Trees {
    AttributeId attribute;
    PrefixTree prefixes{};
    PrefixTree suffixes{};

    void find(std::string_view value, std::vector<std::size_t>& numbers) const {
      prefixes.find(value.begin(), value.end(), numbers);
      suffixes.find(value.rbegin(), value.rend(), numbers);
    }
  };

  using Frequencies = std::map<Literal, std::size_t>;

  /// The frequency of an empty literal, which narrows nothing down.
  static constexpr std::size_t useless = std::numeric_limits<std::size_t>::max();

  static Frequencies count_literals(const std::vector<Matcher>& matchers) {
    Frequencies frequencies;
    for (const Matcher& matcher : matchers) {
      for (const Matcher::Condition& condition : matcher.conditions()) {
        for (const Pattern& pattern : condition.patterns) {
          ++frequencies[{condition.attribute, false, pattern.prefix()}];
          ++frequencies[{condition.attribute, true, pattern.suffix()}];
        }
      }
    }
    return frequencies;
  }

  static std::pair<Literal, std::size_t> rarest_literal(AttributeId attribute,
                                                        const Pattern& pattern,
                                                        const Frequencies& frequencies) {
    const auto rated = [&](const Literal& literal) {
      return std::pair{literal, literal.text.empty() ? useless : frequencies.at(literal)};
    };
    const auto prefix = rated({attribute, false, pattern.prefix()});
    const auto suffix = rated({attribute, true, pattern.suffix()});
    return prefix.second <= suffix.second ? prefix : suffix;
  }

  static const Matcher::Condition* rarest_condition(const Matcher& matcher,
                                                    const Frequencies& frequencies) {
    const Matcher::Condition* rarest = nullptr;
    std::size_t lowest = useless;
    for (const Matcher::Condition& condition : matcher.conditions()) {
      std::size_t highest = 0;
      for (const Pattern& pattern : condition.patterns) {
        highest =
            std::max(highest, rarest_literal(condition.attribute, pattern, frequencies).second);
      }
      if (highest < lowest) {
        lowest = highest;
        rarest = &condition;
      }
    }
    return rarest;
  }

  void file(const Literal& literal, std::size_t number) {
    auto trees = std::ranges::find(trees_, literal.attribute, &Trees::attribute);
    if (trees == trees_.end()) trees = trees_.insert(trees, Trees{literal.attribute});
    if (literal.is_suffix) {
      trees->suffixes.add(literal.text.rbegin(), literal.text.rend(), number);
    } else {
      trees->prefixes.add(literal.text.begin(), literal.text.end(), number);
    }
  }

  std::vector<Trees> trees_;
  /// The matches that have no literal to be filed under.
  std::vector<std::size_t> always_;
};

}  // namespace sluice::detail
