#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pick/input/line_format.hpp"
#include "pick/input/log_layout.hpp"

// Finds what a log calls an attribute such as `address`, `path` or `header.user-agent`.
namespace sluice::pick {

/// Where in a row an attribute stands.
struct Source {
  enum class Part : std::uint8_t {
    whole,
    method,        ///< of a request line
    path,          ///< of a target, which may be a whole URL
    host,          ///< likewise
    peer,          ///< the last of a list of addresses, less its port
    earlier_hops,  ///< the others
  };

  std::size_t column = 0;
  Part part = Part::whole;
  bool is_request_line = false;
  std::optional<std::size_t> address{};  ///< whose earlier hops come first, where it is a list

  /// Empty where the row lacks it.
  [[nodiscard]] std::string_view value_in(const RowCells& cells) const;
};

using Positions = std::vector<std::size_t>;

/// "Client IP", "client_ip" and "clientIp" are all "clientip".
[[nodiscard]] std::string plain_name(std::string_view name);
[[nodiscard]] bool is_one_of(std::string_view name,
                             std::initializer_list<std::string_view> plain_names);

/// What follows the last dot of a nested field's name.
[[nodiscard]] std::string_view last_part(std::string_view path);

template <class Test>
[[nodiscard]] Positions columns_where(const std::vector<Column>& columns, Test test) {
  Positions positions;
  for (std::size_t position = 0; position < columns.size(); ++position) {
    if (test(columns[position])) positions.push_back(position);
  }
  return positions;
}

/// Those with just this name, or else with it in another letter case.
[[nodiscard]] Positions columns_named(const std::vector<Column>& columns, std::string_view name);

[[nodiscard]] bool names_an_address(const Column& column);

/// The fields of the best kind that the log has for the caller's address.
[[nodiscard]] Positions likely_addresses(const Layout& layout);

/// The field that holds this request header, whose name may be in any letter case.
[[nodiscard]] std::optional<std::size_t> find_header_field(const Layout& layout,
                                                           std::string_view header);

/// Also finds any field by its own name.
[[nodiscard]] std::optional<Source> find_source(const Layout& layout, std::string_view attribute);

}  // namespace sluice::pick
