#pragma once

#include <string>
#include <string_view>

#include <sluice/algorithm/all_of.hpp>
#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/redis/detail/lua/common.hpp>
#include <sluice/redis/detail/lua/fixed_window.hpp>
#include <sluice/redis/detail/lua/history.hpp>
#include <sluice/redis/detail/lua/operations.hpp>
#include <sluice/redis/detail/lua/ring_window.hpp>
#include <sluice/redis/detail/lua/sliding_log.hpp>
#include <sluice/redis/detail/lua/storage.hpp>
#include <sluice/redis/detail/lua/token_bucket.hpp>
#include <sluice/redis/detail/lua/weighted_window.hpp>

namespace sluice::detail::lua {

template <class A>
inline constexpr bool has_script = !source<A>.empty();
template <class... A>
inline constexpr bool has_script<AllOf<A...>> = (has_script<A> && ...);
template <class... A>
inline constexpr bool has_script<BasicAnyAlgorithm<A...>> = (has_script<A> && ...);

template <class... A>
void append_algorithms(std::string& script, const BasicAnyAlgorithm<A...>* /*list*/) {
  (script.append("algorithms[" + std::to_string(A::Identity::stored_number))
       .append("] = function(call_rule)")
       .append(source<A>)
       .append("end\n"),
   ...);
}

/// All parts as one script, so that one call can serve limits of different algorithms.
inline std::string script() {
  std::string text = std::string{common}.append(history);
  append_algorithms(text, static_cast<const AnyAlgorithm*>(nullptr));
  return text.append(storage).append(operations);
}

}  // namespace sluice::detail::lua
