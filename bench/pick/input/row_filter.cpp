#include "pick/input/row_filter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "pick/input/errors.hpp"
#include "pick/text/strings.hpp"
#include "pick/text/wildcards.hpp"

namespace sluice::pick {
namespace {

using sluice::detail::AttributeNames;

/// A range is compared with the client's whole address, not with the prefix in its key.
ClientOptions with_whole_addresses(ClientOptions clients) {
  clients.ipv6_prefix = sluice::detail::Address::bits;
  return clients;
}

bool starts_like_path(std::string_view text) {
  return text.starts_with('/') || text.starts_with('*');
}

}  // namespace

RowFilter::RowFilter(const std::vector<std::string>& only, const std::vector<std::string>& skip,
                     ClientOptions clients)
    : clients_{with_whole_addresses(std::move(clients))} {
  for (const std::string& text : only)
    add_to(only_, "--only", text);
  compile(only_, "--only");
  for (const std::string& text : skip) {
    add_to(skips_.emplace_back(), "--skip", text);
    compile(skips_.back(), "--skip");
  }
}

void RowFilter::add_to(Match& match, std::string_view flag, std::string_view text) {
  const auto add = [&match](std::string_view field, std::string_view values) {
    auto condition = std::ranges::find(match, field, &Condition::field);
    if (condition == match.end())
      condition = match.insert(condition, {.field = std::string{field}});
    for (std::size_t start = 0; start <= values.size();) {
      const std::size_t end = std::min(values.find(',', start), values.size());
      condition->values.emplace_back(trimmed(values.substr(start, end - start)));
      start = end + 1;
    }
  };
  text = trimmed(text);
  const std::string_view methods =
      text.substr(0, text.find_first_not_of(",ABCDEFGHIJKLMNOPQRSTUVWXYZ"));
  const std::string_view path = trimmed(text.substr(methods.size()));
  const std::size_t equals = text.find('=');
  if (!text.empty() && (path.empty() || starts_like_path(path))) {
    if (!methods.empty()) add("method", methods);
    if (!path.empty()) add("path", path);
  } else if (equals != std::string_view::npos && equals > 0) {
    add(trimmed(text.substr(0, equals)), text.substr(equals + 1));
  } else {
    throw std::invalid_argument{fmt::format(
        "{}: {} is not a method, a path or FIELD=VALUE, such as POST, '/api/*' or status=200", flag,
        excerpt(text))};
  }
}

void RowFilter::compile(Match& match, std::string_view flag) {
  for (Condition& condition : match) {
    condition.attribute = AttributeNames{}.add(condition.field);
    for (const std::string& value : condition.values) {
      if (condition.attribute == AttributeNames::path &&
          (!starts_like_path(value) || value.find('?') != std::string::npos)) {
        throw std::invalid_argument{fmt::format(
            "{}: the path {} must start with / or *, and have no query", flag, excerpt(value))};
      }
      condition.patterns.emplace_back(condition.attribute, value);
    }
    try {
      if (condition.attribute == AttributeNames::address)
        condition.ranges.emplace(condition.values);
    } catch (const std::invalid_argument& cause) {
      throw std::invalid_argument{fmt::format("{}: {}", flag, cause_of(cause))};
    }
  }
}

void RowFilter::bind(const Layout& layout, Fields& fields) {
  forwarded_ = fields.forwarded;
  const auto bind_match = [&](Match& match, std::string_view flag) {
    for (Condition& condition : match) {
      const std::optional<Source> source = find_source(layout, condition.field);
      if (!source) {
        throw Refusal{fmt::format("no field {} for {} among {}", excerpt(condition.field), flag,
                                  field_list(layout))};
      }
      condition.source = *source;
      fields.further.push_back(source->column);
    }
  };
  bind_match(only_, "--only");
  for (Match& match : skips_)
    bind_match(match, "--skip");
}

bool RowFilter::keeps(const RowCells& cells) {
  return fits(only_, cells) &&
         std::ranges::none_of(skips_, [&](const Match& match) { return fits(match, cells); });
}

bool RowFilter::fits(const Match& match, const RowCells& cells) {
  return std::ranges::all_of(match, [&](const Condition& one) { return fits(one, cells); });
}

bool RowFilter::fits(const Condition& condition, const RowCells& cells) {
  if (condition.ranges) {
    return condition.ranges->contains(
        clients_.find(cells, condition.source.column, forwarded_).key);
  }
  std::string_view value = condition.source.value_in(cells);
  if (value.empty()) {
    return std::ranges::any_of(condition.values,
                               [](const std::string& one) { return one.empty() || one == "-"; });
  }
  if (condition.attribute == AttributeNames::path) {
    value = paths_.normalize(value).resolved;
  } else if (condition.attribute == AttributeNames::method) {
    value = sluice::detail::in_upper_case(buffer_, value);
  } else if (condition.attribute == AttributeNames::host) {
    value = sluice::detail::assign_lower_case(buffer_, sluice::detail::bare_host(value));
  }
  return std::ranges::any_of(condition.patterns,
                             [value](const auto& pattern) { return fits_pattern(value, pattern); });
}

}  // namespace sluice::pick
