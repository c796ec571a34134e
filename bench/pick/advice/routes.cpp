#include "pick/advice/routes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <tuple>
#include <unordered_map>

#include <sluice/policy/detail/normal_form.hpp>
#include <sluice/policy/detail/path_forms.hpp>
#include <sluice/policy/detail/pattern.hpp>

#include "pick/text/strings.hpp"
#include "pick/text/wildcards.hpp"
#include "pick/traffic/dictionary.hpp"

namespace sluice::pick {
namespace {

constexpr std::size_t longest_route = 100;
constexpr std::size_t longest_method = 16;

/// A number, or a word with more digits than a name such as `v1` or `oauth2` has.
bool is_id(std::string_view word) {
  const auto digits = static_cast<std::size_t>(std::count_if(
      word.begin(), word.end(), [](char letter) { return letter >= '0' && letter <= '9'; }));
  return digits > 0 &&
         (digits == word.size() || word.size() >= 20 || (word.size() >= 8 && digits >= 3));
}

void append_encoded(std::string& pattern, std::string_view text) {
  for (const char letter : text) {
    const char small = detail::lower_case_of(letter);
    if ((small >= 'a' && small <= 'z') || (small >= '+' && small <= ';') ||
        std::string_view{"_~@!&()="}.find(letter) != std::string_view::npos) {
      pattern.push_back(letter);
    } else {
      pattern += fmt::format("%{:02X}", static_cast<unsigned char>(letter));
    }
  }
}

void append_folded(std::string& pattern, std::string_view path) {
  for (const std::size_t start = pattern.size(); !path.empty();) {
    std::string_view segment = path.substr(1, path.find('/', 1) - 1);
    path.remove_prefix(segment.size() + 1);
    pattern.push_back('/');
    if (pattern.size() - start + segment.size() > longest_route) return pattern.push_back('*');
    const std::string_view stem = segment.substr(0, segment.rfind('.'));
    if (is_id(segment.substr(std::min(stem.size() + 1, segment.size())))) {
      segment = {};  // an address or a version, whose last part is no file's type
      pattern.push_back('*');
    } else if (is_id(stem)) {
      segment.remove_prefix(stem.size());
      pattern.push_back('*');
    }
    append_encoded(pattern, segment);
  }
}

bool is_method(std::string_view text) {
  return text.size() <= longest_method && std::all_of(text.begin(), text.end(), [](char letter) {
           return letter >= 'A' && letter <= 'Z';
         });
}

/// Patterns are matched against patterns here, so neither is decoded.
detail::Pattern plain_pattern(std::string_view text) {
  return {detail::AttributeNames::path + 1, text};
}

class PatternList {
 public:
  explicit PatternList(std::span<const std::string_view> texts) : texts_{texts} {
    for (const std::string_view text : texts)
      patterns_.push_back(plain_pattern(text));
  }

  /// The text of the first that fits, or an empty one.
  [[nodiscard]] std::string_view first_fit_for(std::string_view path) const {
    for (std::size_t index = 0; index < texts_.size(); ++index) {
      if (fits_pattern(path, patterns_[index])) return texts_[index];
    }
    return {};
  }

 private:
  std::span<const std::string_view> texts_;
  std::vector<detail::Pattern> patterns_;
};

/// A log's routes, numbered. A call without a path has the route whose path is empty.
struct RouteTable {
  struct Entry {
    std::string method;
    std::string path;
    std::int64_t calls = 0;
    bool is_exempt = false;
  };

  std::vector<Entry> entries;
  std::vector<std::uint32_t> route_of_event;
};

RouteTable number_routes(const AttributeColumn& paths, const AttributeColumn* methods) {
  Dictionary folded;
  std::vector<std::uint32_t> pattern_of_value;
  pattern_of_value.reserve(paths.values.size());
  const std::uint32_t no_path = folded.id_of("");
  detail::PathNormalizer normalizer;
  std::string pattern;
  for (const std::string& target : paths.values) {
    pattern.clear();
    append_folded(pattern, normalizer.normalize(target).resolved);
    pattern_of_value.push_back(folded.id_of(pattern));
  }
  const std::vector<std::string> texts = std::move(folded).take_texts();

  RouteTable table;
  table.route_of_event.reserve(paths.value_of_event.size());
  std::unordered_map<std::uint64_t, std::uint32_t> numbers;
  for (std::size_t position = 0; position < paths.value_of_event.size(); ++position) {
    const std::uint32_t value = paths.value_of_event[position];
    const std::uint32_t path =
        value == AttributeColumn::missing ? no_path : pattern_of_value[value];
    const std::uint32_t method =
        methods != nullptr ? methods->value_of_event[position] : AttributeColumn::missing;
    const auto [entry, is_new] = numbers.try_emplace(
        std::uint64_t{method} << 32U | path, static_cast<std::uint32_t>(table.entries.size()));
    if (is_new) {
      std::string buffer;
      const std::string_view name = method == AttributeColumn::missing
                                        ? ""
                                        : detail::in_upper_case(buffer, methods->values[method]);
      table.entries.push_back({std::string{name}, texts[path]});
    }
    ++table.entries[entry->second].calls;
    table.route_of_event.push_back(entry->second);
  }
  return table;
}

/// The most calls first. `get` and `GET` have an entry each, and are listed once.
std::vector<const RouteTable::Entry*> busiest_of(const RouteTable& table, std::int64_t calls) {
  std::vector<const RouteTable::Entry*> busy;
  for (const RouteTable::Entry& entry : table.entries) {
    if (entry.is_exempt || entry.calls * 100 < calls) continue;
    const bool is_listed = std::any_of(busy.begin(), busy.end(), [&](const auto* other) {
      return other->method == entry.method && other->path == entry.path;
    });
    if (!is_listed && !entry.path.empty() && is_method(entry.method)) busy.push_back(&entry);
  }
  std::sort(busy.begin(), busy.end(), [](const auto* left, const auto* right) {
    return std::tie(right->calls, left->path, left->method) <
           std::tie(left->calls, right->path, right->method);
  });
  busy.resize(std::min(busy.size(), most_routes));
  return busy;
}

/// For the calls of the routes that are not exempt and that `fits` holds for.
template <class Predicate>
std::optional<Suggestions> suggest_where(const RouteTable& table, Groups groups, Duration window,
                                         Predicate fits) {
  std::vector<bool> is_kept;
  is_kept.reserve(table.entries.size());
  for (const RouteTable::Entry& entry : table.entries)
    is_kept.push_back(!entry.is_exempt && fits(entry));
  // A bit for each call stays in the cache while the keys jump about in it.
  std::vector<bool> is_call_kept(table.route_of_event.size());
  for (std::size_t position = 0; position < is_call_kept.size(); ++position)
    is_call_kept[position] = is_kept[table.route_of_event[position]];

  const CallsByKey kept{groups,
                        [&](const Call& call) -> bool { return is_call_kept[call.position]; }};
  if (kept.groups().empty()) return std::nullopt;
  return suggest_limits(kept.groups(), window);
}

}  // namespace

std::string route_pattern(std::string_view target) {
  std::string pattern;
  append_folded(pattern, detail::PathNormalizer{}.normalize(target).resolved);
  return pattern;
}

std::optional<Routes> suggest_for_routes(const Traffic& traffic, Groups groups, Duration window) {
  const AttributeColumn* const paths = traffic.find_attribute("path");
  if (paths == nullptr || paths->values.empty()) return std::nullopt;
  const AttributeColumn* const methods = traffic.find_attribute("method");
  RouteTable table = number_routes(*paths, methods);

  Routes routes;
  const PatternList files{static_files};
  const PatternList checks{health_checks};
  for (RouteTable::Entry& entry : table.entries) {
    if (methods != nullptr && std::ranges::count(exempt_methods, entry.method) == 0) continue;
    const std::string_view file = files.first_fit_for(entry.path);
    const std::string_view fit = file.empty() ? checks.first_fit_for(entry.path) : file;
    if (fit.empty()) continue;
    entry.is_exempt = true;
    (file.empty() ? routes.health_calls : routes.static_calls) += entry.calls;
    routes.exempt_patterns.insert(fit);
  }
  routes.for_the_rest = suggest_where(table, groups, window, [](const auto&) { return true; });
  if (!routes.for_the_rest) return routes;

  for (const RouteTable::Entry* route : busiest_of(table, routes.for_the_rest->calls)) {
    const detail::Pattern pattern = plain_pattern(route->path);
    const auto fits = [&](const RouteTable::Entry& entry) {
      return (route->method.empty() || entry.method == route->method) &&
             fits_pattern(entry.path, pattern);
    };
    routes.busiest.push_back(
        {route->method, route->path, suggest_where(table, groups, window, fits).value()});
  }
  std::stable_sort(routes.busiest.begin(), routes.busiest.end(),
                   [](const Route& left, const Route& right) {
                     return left.suggestions.calls > right.suggestions.calls;
                   });
  return routes;
}

std::vector<std::vector<std::string>> rows_of_routes(const Routes& routes) {
  std::vector<std::vector<std::string>> rows{{"calls", "clients", "99%", "99.9%", "all", "route"}};
  for (const Route& route : routes.busiest) {
    const Suggestions& suggestions = route.suggestions;
    rows.push_back({grouped(suggestions.calls), grouped(suggestions.clients)});
    for (const SuggestedLimit& each : suggestions.limits)
      rows.back().push_back(suggestions.text_of(each.limit));
    rows.back().push_back(route.name());
  }
  return rows;
}

std::string note_on_static_files(const Routes& routes, const Suggestions& for_all) {
  const std::int64_t exempt = routes.static_calls + routes.health_calls;
  if (exempt * 10 < for_all.calls) return {};
  const char* kinds = "static files, such as images and scripts, or health checks";
  if (routes.health_calls == 0) kinds = "static files, such as images and scripts";
  if (routes.static_calls == 0) kinds = "health checks";
  const std::string effect =
      routes.for_the_rest
          ? fmt::format(" Without them, {}.",
                        promise_of(routes.for_the_rest->limits.front(), *routes.for_the_rest))
          : "";
  return fmt::format(
      "{}% of the calls are for {}.{} --suggest-policy exempts them, and --skip '{}' leaves them "
      "out.",
      exempt * 100 / for_all.calls, kinds, effect, fmt::join(routes.exempt_patterns, ","));
}

}  // namespace sluice::pick
