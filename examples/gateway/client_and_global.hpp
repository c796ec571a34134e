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

  [[nodiscard]] Algorithm algorithm() const {
    return {clients_->algorithm(), global_->algorithm()};
  }

  /// The client comes first, so that one who is over its limit never holds any of the global one.
  sluice::Decision try_acquire(std::string_view client, sluice::Cost cost) {
    return sluice::try_acquire_all(cost, sluice::ForKey{*clients_, client},
                                   sluice::ForKey{*global_, everyone});
  }

  /// The middleware lists a cost for each limit. In the gateway they are always equal.
  sluice::Decision try_acquire(std::string_view client, const sluice::Costs<2>& costs) {
    return try_acquire(client, costs[0]);
  }

  // The rest of a `PerKeyLimiter`.

  [[nodiscard]] bool allow(std::string_view client) { return allow_n(client, 1); }

  [[nodiscard]] bool allow_n(std::string_view client, sluice::Cost cost) {
    return try_acquire(client, cost).allowed;
  }

  sluice::Decision peek(std::string_view client, sluice::Cost cost) const {
    const sluice::Decision own = clients_->peek(client, cost);
    sluice::Decision shared = global_->peek(everyone, cost);
    shared.limit_index = 1;
    return shared.retry_after > own.retry_after ? shared : own;
  }

 private:
  static constexpr std::string_view everyone = "everyone";

  Keyed* clients_;
  Keyed* global_;
};

}  // namespace gateway
