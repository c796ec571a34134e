#pragma once

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <sluice/redis/detail/client/socket.hpp>
#include <sluice/redis/detail/client/thread.hpp>
#include <sluice/redis/detail/client/url.hpp>

namespace sluice::detail::redis {

/// The addresses to try in turn, or why there are none.
struct Resolved {
  std::vector<SocketAddress> addresses;
  std::string problem;
};

/// It may block for any length of time.
using Resolver = std::function<Resolved(const Address&)>;

inline Resolved get_addresses(const Address& address, int flags) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const int status =
      ::getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &list);
  if (status != 0) return {{}, ::gai_strerror(status)};
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner{list, ::freeaddrinfo};
  Resolved resolved;
  for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
    resolved.addresses.emplace_back(entry->ai_addr, entry->ai_addrlen);
  }
  // IPv4 goes first, as in hiredis: many hosts have an IPv6 address that leads nowhere.
  std::stable_partition(resolved.addresses.begin(), resolved.addresses.end(),
                        [](const SocketAddress& one) { return one.family() == AF_INET; });
  return resolved;
}

inline Resolved ask_system_resolver(const Address& address) {
  return get_addresses(address, 0);
}

/// Finds one server's addresses without blocking. The system's look-up cannot be cancelled, so it
/// runs on a thread that nobody waits for. There is one such thread at most: a look-up that
/// outlasts one attempt to connect serves the next.
class NameLookup {
 public:
  NameLookup(Address address, Resolver resolver)
      : address_{std::move(address)}, resolver_{std::move(resolver)} {}

  /// Begins a look-up unless one is under way, and returns nothing until it has ended.
  std::optional<Resolved> try_resolve() {
    if (!pending_) {
      if (address_.is_unix()) return Resolved{{unix_address()}, {}};
      Resolved numeric = get_addresses(address_, AI_NUMERICHOST);
      if (!numeric.addresses.empty()) return numeric;
      if (!begin()) return Resolved{{}, "no thread could be started to look up the name"};
    }
    // Acquire: pairs with the store that follows the writing of the result.
    if (!pending_->is_done.load(std::memory_order_acquire)) return std::nullopt;
    return std::move(std::exchange(pending_, nullptr)->result);
  }

 private:
  struct Pending {
    Resolved result;
    std::atomic<bool> is_done = false;
  };

  bool begin() {
    auto pending = std::make_shared<Pending>();
    std::thread thread = start_thread([pending, address = address_, resolver = resolver_] {
      pending->result = resolver(address);
      pending->is_done.store(true, std::memory_order_release);
    });
    if (!thread.joinable()) return false;
    thread.detach();
    pending_ = std::move(pending);
    return true;
  }

  [[nodiscard]] SocketAddress unix_address() const {
    sockaddr_un path{};
    path.sun_family = AF_UNIX;
    address_.host.copy(path.sun_path, sizeof path.sun_path - 1);
    return {&path, sizeof path};
  }

  Address address_;
  Resolver resolver_;
  std::shared_ptr<Pending> pending_;
};

}  // namespace sluice::detail::redis
