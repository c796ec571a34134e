#pragma once

#include <cstddef>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <sluice/costs.hpp>
#include <sluice/decision.hpp>
#include <sluice/detail/store/table/key_hash.hpp>
#include <sluice/detail/waiting/waiting_line.hpp>
#include <sluice/limiter.hpp>
#include <sluice/permit.hpp>

// What a Throttle asks of its limiter, for a single limiter and a keyed one alike.
namespace sluice::detail {

template <class L>
concept HasKeys = requires {
  typename L::Key;
};

/// A single limiter has one line, whose key is nothing.
template <class L>
struct Keying {
  using Parameters = std::tuple<>;
  using Key = std::monostate;

  static std::hash<Key> hash(const L& /*limiter*/) noexcept { return {}; }

  template <class Call>
  static decltype(auto) with_key(Key /*key*/, Call call) {
    return call();
  }
};

template <HasKeys L>
struct Keying<L> {
  using Parameters = std::tuple<typename L::KeyView>;
  using Key = typename L::Key;

  static auto hash(const L& limiter) {
    return [hasher = KeyHasher{limiter.hash_function()}](const Key& key) {
      return static_cast<std::size_t>(hasher(key));
    };
  }

  template <class Call>
  static decltype(auto) with_key(const Key& key, Call call) {
    return call(key);
  }
};

template <class L>
using ClockOf = std::remove_cvref_t<decltype(std::declval<L&>().clock())>;

template <class L>
concept Waitable = TimeSource<ClockOf<L>> && requires {
  typename L::Algorithm;
} &&(HasKeys<L> || DecidingLimiter<L>);

template <class L>
using LinesFor = WaitingLines<typename Keying<L>::Key,
                              decltype(Keying<L>::hash(std::declval<L&>())), ClockOf<L>>;

/// A permit's reservation that wakes its key's line once it is settled.
template <class L, class Amount>
class WakingPermit final : public Reservation<Amount> {
 public:
  WakingPermit(LinesFor<L>& lines, typename Keying<L>::Key key)
      : lines_{&lines}, key_{std::move(key)} {}

  bool settle(const Amount& actual) override {
    const bool is_recorded = inner.settle(actual);
    lines_->wake(key_);
    return is_recorded;
  }

  Permit<Amount> inner;

 private:
  LinesFor<L>* lines_;
  typename Keying<L>::Key key_;
};

/// A waiter for a `Decision` or a `Permit`. How it is notified is left to a subclass.
template <class L, class Amount, class Result>
class WaitingCall : public Waiter<typename Keying<L>::Key> {
  using Key = typename Keying<L>::Key;
  static constexpr bool reserves = !std::is_same_v<Result, Decision>;

 public:
  struct Request {
    L& limiter;
    LinesFor<L>& lines;
    Key key;
    Amount amount;
    Duration deadline;
  };

  WaitingCall(Request request, bool is_cancellable)
      : Waiter<Key>{std::move(request.key), request.deadline, is_cancellable},
        limiter_{&request.limiter},
        lines_{&request.lines},
        amount_{request.amount} {
    if constexpr (reserves) {
      permit_ = std::make_unique<WakingPermit<L, Amount>>(*lines_, this->key());
    }
  }

  [[nodiscard]] LinesFor<L>& lines() const noexcept { return *lines_; }

  /// Whether it has to wait.
  [[nodiscard]] bool enter() { return lines_->enter(*this, sign_of(amount_) <= 0); }

  Result take_result() {
    if constexpr (reserves) {
      return {this->answer(), std::move(permit_)};
    } else {
      return this->answer();
    }
  }

 private:
  Decision attempt() final {
    return Keying<L>::with_key(this->key(), [&](const auto&... key) {
      if constexpr (reserves) {
        permit_->inner = limiter_->try_reserve(key..., amount_);
        return permit_->inner.decision();
      } else {
        return limiter_->try_acquire(key..., amount_);
      }
    });
  }

  Decision preview() final {
    return Keying<L>::with_key(this->key(),
                               [&](const auto&... key) { return limiter_->peek(key..., amount_); });
  }

  L* limiter_;
  LinesFor<L>* lines_;
  Amount amount_;
  std::unique_ptr<WakingPermit<L, Amount>> permit_;
};

}  // namespace sluice::detail
