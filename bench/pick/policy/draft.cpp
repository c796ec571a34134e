#include "pick/policy/draft.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <span>
#include <stdexcept>
#include <string_view>

#include <sluice/policy/detail/config_faults.hpp>

#include "pick/text/page_layout.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

/// The text must be printable, so that it cannot end its comment.
std::string comment(const std::string& text) {
  return wrapped(text, "#", "#");
}

/// The escapes of printable() are TOML's only for a backslash, so nothing else may need one.
std::string toml_string(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') literal.push_back('\\');
    literal.push_back(letter);
  }
  literal.push_back('"');
  if (literal != fmt::format("{:?}", text)) {
    throw std::runtime_error{"--suggest-policy: a policy cannot name the field " + excerpt(text) +
                             "; rename it in the log"};
  }
  return literal;
}

template <class Texts>
std::string toml_list(std::string_view key, const Texts& texts) {
  std::vector<std::string> items;
  items.reserve(texts.size());
  for (const std::string_view text : texts)
    items.push_back(toml_string(text));
  std::string line = fmt::format("{} = [{}]\n", key, fmt::join(items, ", "));
  if (line.size() <= page_width) return line;
  line = fmt::format("{} = [", key);
  for (std::size_t index = 0; index < items.size(); ++index)
    line += fmt::format("{} {},", index % 6 == 0 ? "\n " : "", items[index]);
  return line + "\n]\n";
}

/// A policy refuses a name such as "Path" as a slip, and a draft must be one that it takes.
void require_valid_attributes(const DraftSettings& settings) {
  PolicyLimit limit{.name = "all", .per = settings.per, .rate = Rate{1, std::chrono::seconds{1}}};
  if (settings.cost) limit.cost = *settings.cost;
  if (const auto fault = detail::ConfigChecker::first_fault({.limits = {limit}})) {
    throw std::runtime_error{"--suggest-policy: " + printable(fault->cause)};
  }
}

std::string unusual_client_settings(const ClientOptions& clients) {
  const ClientOptions usual;
  std::string text;
  if (clients.client_field != usual.client_field) {
    text += fmt::format("client_field = {}\n", toml_string(clients.client_field));
  }
  if (clients.ipv6_prefix != usual.ipv6_prefix) {
    text += fmt::format("ipv6_prefix = {}\n", clients.ipv6_prefix);
  }
  return text;
}

std::string preamble(const Traffic& traffic, const DraftSettings& settings) {
  return comment(fmt::format("A policy to start from, which sluice-pick drafted from {} in {}.",
                             counted(std::ssize(traffic.events), "request"), traffic.source)) +
         comment("Edit it, and see whom it denies with: sluice-pick LOG --policy FILE") +
         comment("With shadow = true, a limit counts whom it would deny, and denies nobody.") +
         comment(
             "A limit that names no algorithm is a sliding_window: no window holds more than its "
             "rate.") +
         "\n" +
         comment(R"(To share the counts between processes, write "file:limits" or a Redis URL.)") +
         "store = \"memory\"\n\n" +
         comment("The proxies whose " + printable(settings.clients.client_field) +
                 " names the client.") +
         toml_list("trusted_proxies", settings.clients.trusted_proxies) +
         unusual_client_settings(settings.clients);
}

std::string exemption(std::string_view what, std::int64_t calls,
                      std::span<const std::string_view> paths, const Traffic& traffic) {
  const bool has_methods = traffic.find_attribute("method") != nullptr;
  return "\n" + comment(fmt::format("{}: {} in the log.", what, counted(calls, "request"))) +
         "[[exempt]]\n" + (has_methods ? toml_list("method", exempt_methods) : "") +
         toml_list("path", paths);
}

std::string note_on_attributes(const DraftSettings& settings) {
  std::vector<std::string> names = settings.per;
  if (settings.cost) names.push_back(*settings.cost);
  std::string text;
  for (const std::string& name : names) {
    if (name.starts_with(detail::header_prefix) || name == "address" || name == "method" ||
        name == "host" || name == "path") {
      continue;
    }
    text += comment(
        fmt::format("{} is a field of the log. To serve this policy, have your program give that "
                    "attribute, or write the header that holds it, such as \"header.x-api-key\".",
                    excerpt(name)));
  }
  return text.empty() ? text : "\n" + text;
}

/// A draft errs on the generous side, so it takes the middle one of the three suggestions.
std::string limit_table(std::string_view name, std::string_view what, const std::string& match,
                        const Suggestions& suggestions, const DraftSettings& settings) {
  std::string text =
      "\n" + comment(fmt::format("{}: {} from {}.", what, counted(suggestions.calls, "request"),
                                 counted(suggestions.clients, "client")));
  for (const SuggestedLimit& each : distinct_limits(suggestions))
    text += comment(promise_of(each, suggestions) + ".");
  const Cost suggested = suggestions.limits[1].limit;
  const Cost limit = with_headroom(suggested);
  if (limit > suggested) {
    text += comment("The rate is a little higher, since a sliding_window may deny up to 1% early.");
  }
  text += fmt::format("[[limit]]\nname = {}\n{}", toml_string(name), match);
  if (!settings.per.empty()) text += toml_list("per", settings.per);
  text += fmt::format("rate = \"{}\"\n", suggestions.text_of(limit));
  if (settings.cost) text += fmt::format("cost = {}\n", toml_string(*settings.cost));
  return text;
}

/// Such as "get-users-id". It is added to `taken`, and was not among those.
std::string name_for(const Route& route, std::set<std::string>& taken) {
  constexpr std::size_t longest_stem = 48;
  std::string stem;
  for (const char letter :
       detail::lower_case_of(route.name() + (route.path == "/" ? "root" : ""))) {
    if (letter == '*') {
      stem += "id";
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9')) {
      stem += letter;
    } else if (!stem.empty() && !stem.ends_with('-')) {
      stem += '-';
    }
  }
  stem = stem.empty() ? "route" : stem.substr(0, longest_stem);
  std::string name = stem;
  for (int number = 2; !taken.insert(name).second; ++number)
    name = fmt::format("{}-{}", stem, number);
  return name;
}

std::string match_line(const Route& route) {
  const std::string method =
      route.method.empty() ? "" : fmt::format("method = {}, ", toml_string(route.method));
  return fmt::format("match = {{ {}path = {} }}\n", method, toml_string(route.path));
}

}  // namespace

DraftSettings draft_settings(const ReadOptions& options, const Traffic& traffic) {
  DraftSettings settings{.per = traffic.key_attributes, .clients = options.clients};
  if (!options.fields.cost.empty()) settings.cost = options.fields.cost;
  settings.is_filtered = !options.only.empty() || !options.skip.empty();
  return settings;
}

std::string draft_policy(const Traffic& traffic, const Suggestions& suggestions,
                         const std::optional<Routes>& found_routes, const DraftSettings& settings) {
  require_valid_attributes(settings);
  const Routes routes = found_routes.value_or(Routes{});
  std::string text = preamble(traffic, settings);
  if (found_routes) {
    text += exemption("Static files", routes.static_calls, static_files, traffic);
    text += exemption("Health checks", routes.health_calls, health_checks, traffic);
  }
  text += note_on_attributes(settings);
  if (settings.is_filtered) {
    text += "\n" + comment(
                       "These limits suit the requests that --only and --skip left. Add a match or "
                       "an exemption for the others, or they count too.");
  }

  const std::string overall = "overall";
  text += limit_table(overall, routes.for_the_rest ? "All that is not exempt" : "The whole log", "",
                      routes.for_the_rest.value_or(suggestions), settings);
  std::set<std::string> names{overall};
  for (const Route& route : routes.busiest) {
    text += limit_table(name_for(route, names), route.name(), match_line(route), route.suggestions,
                        settings);
  }
  return text;
}

}  // namespace sluice::pick
