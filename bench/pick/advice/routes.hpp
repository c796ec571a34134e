#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pick/advice/suggested_limits.hpp"
#include "pick/traffic/calls_by_key.hpp"

namespace sluice::pick {

// As a policy's patterns, in which * stands for any text.
inline constexpr std::array<std::string_view, 16> static_files{
    "*.css", "*.js",  "*.mjs",  "*.map",  "*.png",  "*.jpg",   "*.jpeg", "*.gif",
    "*.svg", "*.ico", "*.webp", "*.avif", "*.woff", "*.woff2", "*.ttf",  "*.otf"};
inline constexpr std::array<std::string_view, 10> health_checks{
    "/health", "/healthz", "/healthcheck", "/_health",    "/livez",
    "/ready",  "/readyz",  "/ping",        "/api/health", "/actuator/health"};

/// A request of another method to such a path may do work, so it is not exempt.
inline constexpr std::array<std::string_view, 2> exempt_methods{"GET", "HEAD"};

inline constexpr std::size_t most_routes = 8;

struct Route {
  std::string method;       ///< capital letters, or empty where the log has none
  std::string path;         ///< a pattern, from route_pattern()
  Suggestions suggestions;  ///< for all the calls that a policy's match on those two would fit

  /// Such as "GET /users/*".
  [[nodiscard]] std::string name() const { return method.empty() ? path : method + " " + path; }
};

/// What the paths of a log add to the suggestions for all of it.
struct Routes {
  std::int64_t static_calls = 0;
  std::int64_t health_calls = 0;
  std::set<std::string_view> exempt_patterns{};  ///< those that these calls fit
  std::optional<Suggestions> for_the_rest{};     ///< empty if there are no other calls
  std::vector<Route> busiest{};  ///< of those others, the routes with at least 1% of them
};

/// The pattern of a request's target: in a policy's normal form, with * for each id. It is
/// printable ASCII without quotes or backslashes, since anything else is percent-encoded.
[[nodiscard]] std::string route_pattern(std::string_view target);

/// Empty if the traffic lacks the attribute `path`. It also reads `method`.
[[nodiscard]] std::optional<Routes> suggest_for_routes(const Traffic& traffic, Groups groups,
                                                       Duration window);

inline constexpr std::string_view how_to_read_routes =
    "For each busy route, the limits that leave so many of its clients untouched. * is any text.";

/// Each busy route's calls, clients, three limits and name, below a header.
[[nodiscard]] std::vector<std::vector<std::string>> rows_of_routes(const Routes& routes);

/// Says what static files and health checks do to the suggestions, and how to leave them out. Empty
/// if they are under a tenth of the calls.
[[nodiscard]] std::string note_on_static_files(const Routes& routes, const Suggestions& for_all);

}  // namespace sluice::pick
