// Expected error: this key cannot be hashed

#include <sluice/sluice.hpp>

#include <cstddef>
#include <functional>

struct Customer {
  int number;
  friend bool operator==(const Customer&, const Customer&) = default;
};

#ifndef MISTAKE
template <>
struct std::hash<Customer> {
  std::size_t operator()(const Customer& customer) const noexcept {
    return std::hash<int>{}(customer.number);
  }
};
#endif

void key_without_hash(sluice::Rate rate) {
  sluice::KeyedLimiter<Customer, sluice::FixedWindow> limiter{rate};
  static_cast<void>(limiter.allow(Customer{7}));
}
