#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>

namespace sluice::detail {

template <class Function, class Request>
concept SkipCallable = std::is_invocable_r_v<bool, Function&, const Request&> ||
    std::is_invocable_r_v<bool, Function&, const Request&, std::string_view>;

/// The type of the option `skip`: a `std::function` of the request, which can instead hold a
/// function of the request and the client's address. One that accepts both gets the request alone.
template <class Request>
class SkipFunction {
 public:
  SkipFunction() = default;
  SkipFunction(std::nullptr_t) noexcept {}

  template <SkipCallable<Request> Function>
  SkipFunction(Function function) requires(!std::same_as<Function, SkipFunction>) {
    if constexpr (std::is_invocable_r_v<bool, Function&, const Request&>) {
      by_request_ = std::move(function);
    } else {
      by_address_ = std::move(function);
    }
  }

  explicit operator bool() const noexcept { return by_request_ || by_address_; }
  bool operator==(std::nullptr_t) const noexcept { return !*this; }

  [[nodiscard]] bool needs_address() const noexcept { return by_address_ != nullptr; }

  /// False unless it holds a function of the request alone.
  bool operator()(const Request& request) const { return by_request_ && by_request_(request); }

  bool operator()(const Request& request, std::string_view address) const {
    return by_address_ ? by_address_(request, address) : (*this)(request);
  }

 private:
  std::function<bool(const Request&)> by_request_ = nullptr;
  std::function<bool(const Request&, std::string_view)> by_address_ = nullptr;
};

}  // namespace sluice::detail
