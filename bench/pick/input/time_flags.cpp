#include "pick/input/time_flags.hpp"

#include <stdexcept>

#include "pick/text/strings.hpp"

namespace sluice::pick {

TimeUnit time_unit_from(const std::string& name) {
  for (const TimeUnit& unit : time_units) {
    if (unit.name == name) return unit;
  }
  throw std::invalid_argument{"--time-unit: " + excerpt(name) + " is not s, ms, us or ns"};
}

DateOrder date_order_from(const std::string& name) {
  if (name == "dmy") return DateOrder::day_first;
  if (name == "mdy") return DateOrder::month_first;
  throw std::invalid_argument{"--date-order: " + excerpt(name) + " is not dmy or mdy"};
}

/// How much earlier a midnight comes in the zone than in UTC.
std::chrono::seconds zone_from(const std::string& zone) {
  const std::string midnight = "1970-01-02 00:00:00";
  if (!(zone == "UTC" || zone.starts_with('+') || zone.starts_with('-')) ||
      !looks_like_date(midnight + zone)) {
    throw std::invalid_argument{"--time-zone: " + excerpt(zone) +
                                " is not UTC or an offset such as +02:00"};
  }
  return std::chrono::floor<std::chrono::seconds>(std::chrono::hours{24} -
                                                  TimeParser{{}}.parse(midnight + zone));
}

}  // namespace sluice::pick
