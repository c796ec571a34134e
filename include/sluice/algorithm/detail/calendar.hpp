#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

// Where days, weeks and months begin. All here is in whole seconds, as zones are.
namespace sluice {

/// A week begins on Monday.
enum class Period : std::uint8_t { day, week, month };

namespace detail {

/// What we use of `std::chrono::time_zone` and `date::time_zone`.
template <class Zone>
concept TimeZone = requires(const Zone& zone, std::chrono::sys_seconds time) {
  { zone.name() } -> std::convertible_to<std::string_view>;
  { zone.get_info(time).offset } -> std::convertible_to<std::chrono::seconds>;
  { zone.get_info(time).end } -> std::convertible_to<std::chrono::sys_seconds>;
};

/// Refers to a time zone of any library, or is UTC.
class ZoneRef {
 public:
  struct Offset {
    std::chrono::seconds from_utc;
    std::chrono::sys_seconds until;
  };

  constexpr ZoneRef() noexcept = default;
  constexpr ZoneRef(std::nullptr_t) noexcept {}

  template <TimeZone Zone>
  ZoneRef(const Zone* zone) : zone_{zone} {
    if (zone == nullptr) return;
    id_ = id_of(zone->name());
    look_up_ = [](const void* erased, std::chrono::sys_seconds time) {
      const auto info = static_cast<const Zone*>(erased)->get_info(time);
      return Offset{info.offset, info.end};
    };
  }

  /// Another process's zone. It differs from ours as that does, but has the offsets of UTC.
  static constexpr ZoneRef known_only_by(std::int64_t id) noexcept {
    ZoneRef zone;
    zone.id_ = id;
    return zone;
  }

  /// The same in every process, and 0 for UTC. The stores record it.
  [[nodiscard]] constexpr std::int64_t id() const noexcept { return id_; }

  [[nodiscard]] Offset offset_at(std::chrono::sys_seconds time) const {
    if (zone_ == nullptr) return {{}, std::chrono::sys_seconds::max()};
    return look_up_(zone_, time);
  }

  friend constexpr bool operator==(const ZoneRef& a, const ZoneRef& b) noexcept {
    return a.zone_ == b.zone_ && a.id_ == b.id_;
  }

 private:
  /// FNV-1a, cut to a number that Lua holds exactly.
  static constexpr std::int64_t id_of(std::string_view name) noexcept {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const char letter : name) {
      hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
    }
    return static_cast<std::int64_t>(hash >> 16) + 1;
  }

  const void* zone_ = nullptr;
  Offset (*look_up_)(const void*, std::chrono::sys_seconds) = nullptr;
  std::int64_t id_ = 0;
};

/// One period's bounds in one word, so that with a count they fit an atomic: the end in the upper
/// 40 bits, and the length in the lower 24.
class PeriodBounds {
 public:
  constexpr PeriodBounds() noexcept = default;
  constexpr PeriodBounds(std::chrono::sys_seconds start, std::chrono::sys_seconds end) noexcept
      : word_{end.time_since_epoch().count() << length_bits | (end - start).count()} {}

  [[nodiscard]] constexpr std::chrono::seconds length() const noexcept {
    return std::chrono::seconds{word_ & ((1 << length_bits) - 1)};
  }
  [[nodiscard]] constexpr std::chrono::sys_seconds end() const noexcept {
    return std::chrono::sys_seconds{std::chrono::seconds{word_ >> length_bits}};
  }
  [[nodiscard]] constexpr std::chrono::sys_seconds start() const noexcept {
    return end() - length();
  }

 private:
  static constexpr int length_bits = 24;

  std::int64_t word_ = 0;
};

/// Cuts time into the periods of a zone, without gap or overlap.
struct Calendar {
  Period period = Period::day;
  ZoneRef zone{};

  /// The most days that a period has.
  [[nodiscard]] constexpr std::chrono::days longest() const noexcept {
    if (period == Period::month) return std::chrono::days{31};
    return std::chrono::days{period == Period::week ? 7 : 1};
  }

  /// Each thread remembers the periods that it found last, so that new keys, and calls to Redis,
  /// need not ask the zone. They are not kept in the rule, which calls copy and threads share.
  [[nodiscard]] PeriodBounds period_at(std::chrono::sys_seconds time) const;

  friend constexpr bool operator==(const Calendar&, const Calendar&) noexcept = default;

 private:
  [[nodiscard]] PeriodBounds find_period(std::chrono::sys_seconds time) const {
    std::chrono::sys_days first_day =
        first_day_of(std::chrono::floor<std::chrono::days>(time + zone.offset_at(time).from_utc));
    // Clocks that go back across midnight show a day again after the next one has begun.
    for (std::chrono::sys_seconds start = first_instant(first_day);;) {
      first_day = first_day_of(first_day + longest());
      const std::chrono::sys_seconds end = first_instant(first_day);
      if (time < end) return {start, end};
      start = end;
    }
  }

  [[nodiscard]] std::chrono::sys_days first_day_of(std::chrono::sys_days day) const noexcept {
    if (period == Period::day) return day;
    if (period == Period::week) return day - (std::chrono::weekday{day} - std::chrono::Monday);
    return day - (std::chrono::year_month_day{day}.day() - std::chrono::day{1});
  }

  /// When the zone's clocks first show this day or a later one. Midnight itself may be skipped, or
  /// come twice. No zone is a whole day from UTC, so the search starts a day early.
  [[nodiscard]] std::chrono::sys_seconds first_instant(std::chrono::sys_days day) const {
    for (std::chrono::sys_seconds from = day - std::chrono::days{1};;) {
      const ZoneRef::Offset offset = zone.offset_at(from);
      const std::chrono::sys_seconds first = std::max(from, day - offset.from_utc);
      // Past its last transition, a zone may give an end that is already over.
      if (first < offset.until || offset.until <= from) return first;
      from = offset.until;
    }
  }
};

inline PeriodBounds Calendar::period_at(std::chrono::sys_seconds time) const {
  struct Known {
    Calendar calendar;
    PeriodBounds bounds;
  };
  thread_local std::array<Known, 32> known{};
  thread_local std::size_t found_count = 0;
  for (const auto& [calendar, bounds] : known) {
    if (calendar == *this && bounds.start() <= time && time < bounds.end()) return bounds;
  }
  const PeriodBounds bounds = find_period(time);
  known[found_count++ % known.size()] = {*this, bounds};
  return bounds;
}

}  // namespace detail
}  // namespace sluice
