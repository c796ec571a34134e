#pragma once

#include <concepts>
#include <memory>
#include <utility>

namespace sluice::detail {

/// Owns a function that is called once. Unlike `std::function` it takes one that can only be moved,
/// and its header is quick to compile. Copies share the function.
template <class... Arguments>
class Callback {
 public:
  template <std::invocable<Arguments...> Function>
  explicit Callback(Function function) requires(!std::same_as<Function, Callback>)
      : function_{std::make_shared<Function>(std::move(function))},
        call_{[](void* erased, Arguments... arguments) {
          Function& called = *static_cast<Function*>(erased);
          std::move(called)(std::move(arguments)...);
        }} {}

  void operator()(Arguments... arguments) const { call_(function_.get(), std::move(arguments)...); }

 private:
  std::shared_ptr<void> function_;
  void (*call_)(void*, Arguments...);
};

}  // namespace sluice::detail
