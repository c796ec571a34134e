#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/algorithm/detail/each_limit.hpp>
#include <sluice/algorithm/detail/history.hpp>
#include <sluice/algorithm/detail/identity.hpp>
#include <sluice/algorithm/detail/ring_state.hpp>
#include <sluice/algorithm/token_bucket.hpp>
#include <sluice/base/compiler.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/mapped/detail/bounds.hpp>
#include <sluice/mapped/detail/entry_bytes.hpp>
#include <sluice/mapped/detail/window_codec.hpp>
#include <sluice/types/rate.hpp>
#include <sluice/types/units.hpp>

// One limit's rule and state as bytes. A state of plain numbers is stored as it is, so an algorithm
// that has one needs nothing here.
namespace sluice::detail {

struct StoredRule {
  std::uint32_t algorithm;
  std::uint32_t flag;
  Cost limit;
  Duration window;
  Cost count;
  Duration offset;

  friend bool operator==(const StoredRule&, const StoredRule&) noexcept = default;

  /// What decides how long usage counts: all but the limit, which matters only to a bucket.
  [[nodiscard]] StoredRule timing() const noexcept {
    StoredRule result = *this;
    if (algorithm != TokenBucket::Identity::stored_number) result.limit = 0;
    return result;
  }
};

struct StoredCharge {
  Duration stamp;
  Cost cost;
};

/// Whether this file knows how to store an algorithm's state.
template <class A>
concept HasCodec = std::has_unique_object_representations_v<typename A::State> ||
    std::same_as<A, SlidingLog> || std::same_as<A, SlidingWindow> || std::same_as<A, RingWindow>;

/// Calls `visit` with the algorithm itself, which an `AnyAlgorithm` has only at run time.
template <class L, class Visit>
SLUICE_INLINE auto with_algorithm(const L& limit, Visit visit) {
  if constexpr (std::same_as<L, AnyAlgorithm>) {
    using Result = std::invoke_result_t<Visit, const FixedWindow&>;
    return limit.visit([&]<class A>([[maybe_unused]] const A& chosen) -> Result {
      if constexpr (HasCodec<A>) return visit(chosen);
      refuse(std::string{"a mapped file cannot hold a "}.append(limit.name()));
    });
  } else {
    return visit(limit);
  }
}

template <class L>
StoredRule stored_rule(const L& limit) {
  return with_algorithm(limit, []<class A>(const A& rule) {
    const StoredOptions options = A::Identity::stored_options(rule);
    return StoredRule{A::Identity::stored_number, options.flag ? 1U : 0U, rule.rate().limit(),
                      rule.rate().window(),       options.count,          options.offset};
  });
}

template <class A>
using StoredRules = std::array<StoredRule, limit_count<A>>;

/// It refuses a log that is too long to be copied with every call.
template <class A>
StoredRules<A> stored_rules(const A& rule) {
  StoredRules<A> stored{};
  for_each_rule(rule, [&](const auto& limit, std::size_t at) {
    stored[at] = stored_rule(limit);
    if (stored[at].algorithm != SlidingLog::Identity::stored_number) return;
    Range<Cost>{"the limit of a log in a mapped file", 1, largest_mapped_log}.require(
        stored[at].limit);
  });
  return stored;
}

template <class... Each>
AnyAlgorithm restored_rule(const StoredRule& stored,
                           std::type_identity<BasicAnyAlgorithm<Each...>> /*all*/) {
  std::optional<AnyAlgorithm> rule;
  const auto try_as = [&]<class A>(std::type_identity<A>) {
    if (stored.algorithm != A::Identity::stored_number) return;
    rule = A::Identity::restore(Rate{stored.limit, stored.window},
                                {stored.count, stored.offset, stored.flag != 0});
  };
  (try_as(std::type_identity<Each>{}), ...);
  if (!rule) refuse_entry();
  return *rule;
}

/// How many charges an entry keeps apart. A log has more than its limit only when it is overdrawn,
/// and then the oldest decide no verdict.
template <class A>
std::size_t room_for_charges(const A& rule) {
  const Cost for_log = rule.capacity() + 8;
  if constexpr (std::same_as<typename A::State, RingState>) {
    return static_cast<std::size_t>(std::min(rule.options().buckets + 2, for_log));
  } else {
    return static_cast<std::size_t>(for_log);
  }
}

/// Charges with one stamp become one. Past `room` the oldest join a later one, and so count for
/// longer, never for less.
inline void save_charges(EntryBytes& entry, const History& history, std::size_t room) {
  const auto ends_run = [&](std::size_t index) {
    return index + 1 == history.size() || history.stamp(index + 1) != history.stamp(index);
  };
  std::size_t left = 0;
  for (std::size_t index = 0; index < history.size(); ++index) {
    left += ends_run(index) ? 1U : 0U;
  }
  entry.append(std::uint64_t{std::min(left, room)});
  Cost saved = 0;
  for (std::size_t index = 0; index < history.size(); ++index) {
    if (!ends_run(index) || left-- > room) continue;
    const Cost total = history.cost_of_oldest(index + 1);
    entry.append(StoredCharge{history.stamp(index), total - saved});
    saved = total;
  }
}

/// Leaves room for one more, so that the call's own charge need not move them.
inline void load_charges(EntryReader& reader, History& history, std::size_t count) {
  history.reserve(count + 1);
  for (; count > 0; --count) {
    const auto charge = reader.next<StoredCharge>();
    history.append(charge.stamp, charge.cost);
  }
}

/// The state of the algorithm that `with_algorithm` has found.
template <class A, class... Each>
typename A::State& state_of(const BasicAnyAlgorithm<Each...>& /*limit*/,
                            typename BasicAnyAlgorithm<Each...>::State& state) {
  constexpr std::size_t index = [] {
    const std::array is_it{std::same_as<A, Each>...};
    return 1 +
           static_cast<std::size_t>(std::find(is_it.begin(), is_it.end(), true) - is_it.begin());
  }();
  if (state.index() != index) state.template emplace<index>();
  return std::get<index>(state).state;
}

template <class A>
typename A::State& state_of(const A& /*limit*/, typename A::State& state) noexcept {
  return state;
}

template <class L>
SLUICE_INLINE void save_state(EntryBytes& entry, const L& limit, typename L::State& any_state) {
  with_algorithm(limit, [&]<class A>([[maybe_unused]] const A& rule) {
    typename A::State& state = state_of<A>(limit, any_state);
    // What had expired by the newest charge cannot count again, wherever the clock goes.
    [[maybe_unused]] const auto save_live = [&](auto& history) {
      tidy(rule, state, history.newest_stamp());
      if constexpr (std::same_as<A, SlidingWindow>) {
        save_window(entry, history.size(), [&](std::size_t index) { return history.entry(index); });
      } else if constexpr (!std::is_trivially_copyable_v<typename A::State>) {
        save_charges(entry, history, room_for_charges(rule));
      }
    };
    if constexpr (HistoryLike<typename A::State>) {
      save_live(state);
    } else if constexpr (std::same_as<typename A::State, RingState>) {
      History* wide = state.history();
      if (wide != nullptr && wide->size() != 0) return save_live(*wide);
      entry.append(std::uint64_t{0});
      entry.append(state.packed_bytes());
    } else {
      entry.append(state);
    }
  });
}

/// Into a state that is fresh.
template <class L>
SLUICE_INLINE void load_state(EntryReader& reader, const L& limit, typename L::State& any_state) {
  with_algorithm(limit, [&]<class A>(const A&) {
    typename A::State& state = state_of<A>(limit, any_state);
    if constexpr (std::same_as<typename A::State, History>) {
      load_charges(reader, state, reader.next_count<StoredCharge>());
    } else if constexpr (std::same_as<A, SlidingWindow>) {
      load_window(reader, state);
    } else if constexpr (std::same_as<typename A::State, RingState>) {
      if (const std::size_t count = reader.next_count<StoredCharge>(); count != 0) {
        RingEntries{state, Duration{}}.widen(count + 1);
        load_charges(reader, *state.history(), count);
      } else if (!state.try_unpack(reader.next<RingState::PackedBytes>())) {
        refuse_entry();
      }
    } else {
      state = reader.next<typename A::State>();
    }
  });
}

}  // namespace sluice::detail
