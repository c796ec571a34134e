#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include <sluice/algorithm/algorithm.hpp>
#include <sluice/algorithm/ring_window.hpp>
#include <sluice/algorithm/sliding_window.hpp>
#include <sluice/clock/clock.hpp>
#include <sluice/clock/system_clock.hpp>
#include <sluice/keyed/detail/keyed_calls.hpp>
#include <sluice/mapped/detail/mapped_store.hpp>
#include <sluice/mapped/options.hpp>
#include <sluice/types/slips.hpp>

namespace sluice {

/// One limit for each key, shared by all the processes that open one file, and kept when they end.
/// Any thread may make any call, a child may go on with its parent's limiter after `fork`, and a
/// process may be killed at any moment.
///
/// Its calls are those of `KeyedLimiter`. The rule and the options are this limiter's own: a key
/// that another one has charged moves to this rule with its next call, and its usage carries over.
///
/// A call that meets a damaged key throws `MappedFileError`, and the key then starts afresh. One
/// that needs room on a full disk throws `std::system_error`. Neither charges anything.
template <LimitAlgorithm A = SlidingWindow, TimeSource C = SystemClock>
class MappedLimiter : public detail::KeyedCalls<detail::MappedStore<A, C>, A, std::string_view> {
 public:
  using Key = std::string;
  using KeyView = std::string_view;
  using Clock = C;
  using Options = MappedLimiterOptions<A>;

  /// Opens the file, or creates it for its owner alone. Throws `std::invalid_argument` for a rule
  /// or an option out of range, `MappedFileError` for a file that it cannot read, and
  /// `std::system_error` for what the system refuses, such as room on a full disk.
  MappedLimiter(const std::filesystem::path& path, const A& rule,
                const Options& options = {}) requires std::default_initializable<C>
      : MappedLimiter{path, rule, options, C{}} {}

  template <std::same_as<C> SameClock>  // a template, so that `{}` means the options
  MappedLimiter(const std::filesystem::path& path, const A& rule, SameClock clock)
      : MappedLimiter{path, rule, {}, std::move(clock)} {}

  MappedLimiter(const std::filesystem::path& path, const A& rule, const Options& options, C clock)
      : MappedLimiter::KeyedCalls{std::in_place, path, rule, options, std::move(clock)} {}

  /// Only compile errors that say what to do.
  template <class Window = Duration>
  MappedLimiter(const std::filesystem::path& path, detail::BareLimit mistake, Window = {},
                const Options& = {}) requires std::convertible_to<Rate, A>;
  MappedLimiter(const MappedLimiter&) = delete;  // use a reference or a std::unique_ptr
  MappedLimiter& operator=(const MappedLimiter&) = delete;

  /// Forgives one key, for all processes.
  void reset(KeyView key) { this->store_.reset(key); }

  /// Drops the keys that have expired, and counts the others. Calls wait for one shard at a time.
  [[nodiscard]] std::size_t size() const { return this->store_.size(); }

  /// Returns once all earlier calls are on the disk. Only a power cut needs that.
  void flush() { this->store_.file().flush(); }

  /// Reads the whole table, and throws `MappedFileError` at the first damage.
  void verify() const { this->store_.file().verify(); }

  [[nodiscard]] C& clock() const noexcept { return this->store_.clock(); }
};

MappedLimiter(const std::filesystem::path&, Rate, const MappedLimiterOptions<SlidingWindow>& = {})
    ->MappedLimiter<>;

template <TimeSource C>
MappedLimiter(const std::filesystem::path&, Rate, C) -> MappedLimiter<SlidingWindow, C>;

template <TimeSource C>
MappedLimiter(const std::filesystem::path&, Rate, const MappedLimiterOptions<SlidingWindow>&, C)
    -> MappedLimiter<SlidingWindow, C>;

}  // namespace sluice
