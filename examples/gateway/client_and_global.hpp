#pragma once

#include <string_view>

#include <sluice/sluice.hpp>

namespace gateway {

/// A limit for each client and one for all of them, as the one limiter that the middleware takes.
/// `Keyed` is a `KeyedLimiter` or a `RedisLimiter`; the global limit is a single key of its own.
template <class Keyed>
class ClientAndGlobal {
 public:
  /// From this the middleware learns both policies.
  using Algorithm = sluice::AllOf<typename Keyed::Algorithm, typename Keyed::Algorithm>;

  ClientAndGlobal(Keyed& clients, Keyed& global) : clients_{&clients}, global_{&global} {}

  [[nodiscard]] Algorithm rule() const { return {clients_->rule(), global_->rule()}; }

  /// The client comes first, so that one who is over its limit never holds any of the global one.
  /// The middleware lists a cost for each limit; in the gateway they are always equal.
  sluice::Decision try_acquire(std::string_view client, const sluice::Costs<2>& costs) {
    return sluice::try_acquire_all(costs[0], sluice::ForKey{*clients_, client},
                                   sluice::ForKey{*global_, everyone});
  }

 private:
  static constexpr std::string_view everyone = "everyone";

  Keyed* clients_;
  Keyed* global_;
};

}  // namespace gateway
