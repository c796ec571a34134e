#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pick/input/attribute_sources.hpp"
#include "pick/input/log_layout.hpp"
#include "pick/input/time_parser.hpp"

namespace sluice::pick {

/// The names that the user gave; empty where they gave none.
struct FieldNames {
  std::string time;
  std::string key;  ///< one name, or several with commas; "none" puts all calls under one limit
  std::string cost;
};

/// How a client is found from an address. These are the middleware's settings.
struct ClientOptions {
  std::vector<std::string> trusted_proxies{};
  int ipv6_prefix = 64;
  std::string client_field = "X-Forwarded-For";
};

struct KeyPart {
  enum class Kind : std::uint8_t {
    text,    ///< compared byte for byte
    client,  ///< an address, which is followed through the trusted proxies
    path,    ///< in the normal form that a policy gives it
  };

  std::string name;
  std::string attribute;  ///< what a policy would call it
  Source source;
  Kind kind = Kind::text;
  bool may_be_missing = false;  ///< calls that lack it then share a key
};

/// Positions in a row, and what the names there imply.
struct Fields {
  std::size_t time = 0;
  std::optional<std::size_t> date{};    ///< where the time is only one of day
  std::optional<TimeUnit> time_unit{};  ///< as in timestamp_ms
  std::vector<KeyPart> key{};           ///< with no part, all calls share one
  bool key_is_guessed = false;
  std::optional<std::size_t> cost{};
  std::optional<std::size_t> address{};
  std::optional<std::size_t> forwarded{};  ///< the header in which proxies name the client
  std::vector<std::size_t> further{};      ///< which a row may lack

  /// Those of the time, the key and the cost.
  [[nodiscard]] std::vector<std::size_t> needed() const;
};

/// Whether this is the name given for the time or, if none was, a usual one.
[[nodiscard]] bool names_the_time(std::string_view name, const FieldNames& names);

/// Finds the given names in any letter case, and the obvious fields where none is given. Throws
/// Refusal unless exactly one fits.
[[nodiscard]] Fields choose_fields(const Layout& layout, const FieldNames& names,
                                   const ClientOptions& clients);

/// The names of all the fields, for a message.
[[nodiscard]] std::string field_list(const Layout& layout);

}  // namespace sluice::pick
