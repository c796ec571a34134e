#include "pick/input/fields.hpp"

#include <string_view>

#include "pick/input/errors.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

using Names = std::vector<std::string>;

struct Role {
  std::string name;
  std::string flag;
  Names usual_names;
};

std::string listed(const Names& names, std::string_view separator) {
  constexpr std::size_t most = 30;
  std::string list;
  for (std::size_t index = 0; index < names.size() && index <= most; ++index) {
    if (index > 0) list += separator;
    list += index < most ? excerpt(names[index]) : "...";
  }
  return list;
}

std::size_t find_field(const Names& header, const std::string& given, const Role& role) {
  const Names wanted = given.empty() ? role.usual_names : Names{given};
  Names matches;
  std::size_t found = 0;
  for (std::size_t position = 0; position < header.size(); ++position) {
    for (const std::string& name : wanted) {
      if (!equal_ignoring_case(header[position], name)) continue;
      matches.push_back(header[position]);
      found = position;
    }
  }
  if (matches.empty()) {
    throw BadValue{"no field " + listed(wanted, " or ") + " for the " + role.name +
                   "; this line, read as the header, has " + listed(header, ", ") +
                   "; choose with " + role.flag + ", or put the header first"};
  }
  if (matches.size() > 1) {
    throw BadValue{"the " + role.name + " could be " + listed(matches, " or ") + "; " +
                   (given.empty() ? "choose with " + role.flag : "rename one of them")};
  }
  return found;
}

}  // namespace

Fields choose_fields(const Names& header, const FieldNames& names) {
  Fields fields;
  fields.time = find_field(header, names.time, {"time", "--time FIELD", {"time", "timestamp"}});
  if (names.key != "none") {
    fields.key =
        find_field(header, names.key, {"key", "--key FIELD or --key none", {"key", "host"}});
  }
  if (!names.cost.empty()) {
    fields.cost = find_field(header, names.cost, {"cost", "--cost FIELD", {}});
  }
  return fields;
}

}  // namespace sluice::pick
