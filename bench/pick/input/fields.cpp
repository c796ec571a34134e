#include "pick/input/fields.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "pick/input/errors.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

using Columns = std::vector<Column>;
using Positions = std::vector<std::size_t>;

/// "Client IP", "client_ip" and "clientIp" are one name.
std::string plain_name(std::string_view name) {
  std::string plain;
  for (const char character : name) {
    const auto byte = static_cast<unsigned char>(character);
    if (std::isalnum(byte) != 0) plain.push_back(static_cast<char>(std::tolower(byte)));
  }
  return plain;
}

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> plain_names) {
  return std::find(plain_names.begin(), plain_names.end(), plain_name(name)) != plain_names.end();
}

std::string_view last_part(std::string_view path) {
  return path.substr(path.rfind('.') + 1);
}

bool is_usual_time(std::string_view name) {
  return is_one_of(name, {"time", "timestamp", "ts", "datetime", "starttime", "eventtime", "epoch",
                          "unixtime", "timelocal", "timeiso8601", "createdat"});
}

/// The unit that ends a name such as timestamp_ms or "time (ms)".
std::optional<TimeUnit> unit_in(std::string_view name) {
  const std::string plain = plain_name(name);
  for (const TimeUnit& unit : time_units) {
    // A plural ends in s too, and "time_ms" is as often a duration.
    if (unit.name != "s" && plain.ends_with(unit.name) &&
        is_one_of(plain.substr(0, plain.size() - unit.name.size()),
                  {"timestamp", "ts", "epoch", "unixtime"})) {
      return unit;
    }
  }
  return std::nullopt;
}

bool is_socket_address(std::string_view name) {
  return is_one_of(last_part(name), {"remoteaddr", "remoteaddress", "clientaddr", "clientaddress",
                                     "downstreamremoteaddress", "downstreamdirectremoteaddress"});
}

template <class Test>
Positions columns_where(const Columns& columns, Test test) {
  Positions positions;
  for (std::size_t position = 0; position < columns.size(); ++position) {
    if (test(columns[position])) positions.push_back(position);
  }
  return positions;
}

Positions columns_named(const Columns& columns, const std::string& name) {
  Positions exact =
      columns_where(columns, [&](const Column& column) { return column.name == name; });
  if (!exact.empty()) return exact;
  return columns_where(
      columns, [&](const Column& column) { return equal_ignoring_case(column.name, name); });
}

Positions likely_times(const Columns& columns) {
  return columns_where(columns, [](const Column& column) {
    if (names_the_time(column.name, {})) return true;
    // A name that starts with a digit is a value, in a file with no header. Nested dates are
    // seldom those of the call.
    return !all_digits(column.name.substr(0, 1)) && looks_like_date(column.sample) &&
           (column.name.find('.') == std::string::npos || is_usual_time(last_part(column.name)));
  });
}

/// The fields of the best kind that the log has for the caller's address. A proxy's client_ip is
/// its remote_ip unless it knows better, and beside either, host is the server's name.
Positions likely_addresses(const Columns& columns) {
  Positions found = columns_where(columns, [](const Column& column) {
    return is_one_of(last_part(column.name), {"clientip"});
  });
  if (!found.empty()) return found;
  found = columns_where(columns, [](const Column& column) {
    return is_socket_address(column.name) || is_one_of(last_part(column.name), {"remoteip"}) ||
           is_one_of(column.name,
                     {"ip", "ipaddress", "clientip", "sourceip", "srcip", "remotehost"});
  });
  if (!found.empty()) return found;
  return columns_where(columns,
                       [](const Column& column) { return is_one_of(column.name, {"host"}); });
}

Positions likely_keys(const Columns& columns) {
  Positions found = columns_where(columns, [](const Column& column) {
    return is_one_of(column.name,
                     {"key", "apikey", "user", "userid", "username", "client", "clientid", "tenant",
                      "tenantid", "account", "accountid", "customer", "customerid"});
  });
  const Positions addresses = likely_addresses(columns);
  found.insert(found.end(), addresses.begin(), addresses.end());
  // Servers write an empty user where nobody logs in.
  Positions filled = found;
  std::erase_if(filled, [&](std::size_t position) { return columns[position].sample.empty(); });
  return filled.empty() ? found : filled;
}

std::string names_at(const Columns& columns, const Positions& positions,
                     std::string_view separator) {
  constexpr std::size_t most = 30;
  std::string list;
  for (std::size_t index = 0; index < positions.size() && index <= most; ++index) {
    if (index > 0) list += separator;
    list += index < most ? excerpt(columns[positions[index]].name) : "...";
  }
  return list;
}

struct Role {
  std::string name;
  std::string flag;
  Positions (*likely)(const Columns&);
};

std::size_t find_field(const Columns& columns, const std::string& given, const Role& role) {
  const Positions matches = given.empty() ? role.likely(columns) : columns_named(columns, given);
  if (matches.empty()) {
    const Positions all = columns_where(columns, [](const Column&) { return true; });
    throw Refusal{(given.empty() ? "no obvious field" : "no field " + excerpt(given)) +
                  " for the " + role.name + " among " + names_at(columns, all, ", ") +
                  "; choose with " + role.flag + ", or add a header if these are values"};
  }
  if (matches.size() > 1) {
    throw Refusal{"the " + role.name + " could be " + names_at(columns, matches, " or ") + "; " +
                  (given.empty() ? "choose with " + role.flag : "rename one of them")};
  }
  return matches.front();
}

}  // namespace

bool names_the_time(std::string_view name, const FieldNames& names) {
  if (!names.time.empty()) return equal_ignoring_case(name, names.time);
  return is_usual_time(name) || unit_in(name);
}

Fields choose_fields(const Columns& columns, const FieldNames& names) {
  Fields fields;
  fields.time = find_field(columns, names.time, {"time", "--time FIELD", likely_times});
  fields.time_unit = unit_in(columns[fields.time].name);
  if (names.key != "none") {
    fields.key = find_field(columns, names.key, {"key", "--key FIELD or --key none", likely_keys});
    fields.key_has_port = is_socket_address(columns[*fields.key].name);
  }
  if (!names.cost.empty()) {
    fields.cost = find_field(columns, names.cost, {"cost", "--cost FIELD", nullptr});
  }
  return fields;
}

std::string_view Source::value_in(const std::vector<std::string>& cells) const {
  std::string_view value = cells[column];
  if (part != Part::whole) {
    const std::size_t space = value.find(' ');
    if (space == std::string_view::npos) return {};
    value = part == Part::method ? value.substr(0, space) : value.substr(space + 1);
    value = value.substr(0, value.rfind(" HTTP/"));
  }
  return value == "-" ? std::string_view{} : value;
}

std::optional<Source> find_source(const Columns& columns, const std::string& attribute) {
  const auto named = [&](std::initializer_list<std::string_view> names) {
    return columns_where(
        columns, [&](const Column& column) { return is_one_of(last_part(column.name), names); });
  };
  Positions found = columns_named(columns, attribute);
  if (attribute == "host" && found == likely_addresses(columns)) return std::nullopt;
  if (found.empty() && attribute == "address") found = likely_addresses(columns);
  if (found.empty() && attribute == "host") found = named({"host", "authority", "httphost"});
  if (found.empty() && attribute == "method") found = named({"method", "requestmethod"});
  if (found.empty() && attribute == "path") found = named({"uri", "requesturi", "url"});
  if (found.empty() && attribute.starts_with("header.")) {
    const std::string name = plain_name(last_part(attribute));
    found = named({name, "http" + name, name == "useragent" ? "agent" : name});
  }
  if (!found.empty()) return Source{.column = found.front()};
  found = named({"request"});
  if (found.empty() || (attribute != "method" && attribute != "path")) return std::nullopt;
  return Source{.column = found.front(),
                .part = attribute == "path" ? Source::Part::target : Source::Part::method};
}

std::string_view without_port(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  if (colon == std::string_view::npos || !all_digits(address.substr(colon + 1))) return address;
  const std::string_view host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) return host.substr(1, host.size() - 2);
  return host.find(':') == std::string_view::npos ? host : address;
}

}  // namespace sluice::pick
