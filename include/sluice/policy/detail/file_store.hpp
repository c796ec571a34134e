#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/mapped/mapped_limiter.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/charge_in_turn.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>
#include <sluice/policy/options.hpp>
#include <sluice/types/units.hpp>

namespace sluice::detail {

/// A `MappedLimiter` for each rate, with its file in one folder. Usage lies in the file, so a limit
/// that has changed just opens it again.
class FilePolicyStore final : public PolicyStore {
  using Limiter = MappedLimiter<AnyAlgorithm, RuntimeClock>;

 public:
  FilePolicyStore(const std::filesystem::path& folder, TimeFunction now)
      : folder_{std::filesystem::absolute(folder)}, now_{std::move(now)} {
    std::filesystem::create_directories(folder_);
  }

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, const FormerRate* former) override {
    // One count for all needs a tiny file, in which the keys of an earlier `per` would be in the
    // way.
    const bool has_keys = !limit.per.empty();
    if (former != nullptr && limit.rate == former->limit.rate && limit.per == former->limit.per &&
        limit.count == former->limit.count && have_same_table_options(limit, former->limit)) {
      return former->table;
    }
    const Limiter::Options options{
        .max_keys = has_keys ? limit.max_keys.value_or(Limiter::Options{}.max_keys) : 1,
        .when_full = limit.when_full == WhenFull::spread ? WhenFull::deny : limit.when_full,
        .keep_idle = limit.keep_idle,
        .max_permits = max_permits_of(limit)};
    const std::string name = stored_name(limit.name) + (has_keys ? ".sluice" : ".global.sluice");
    return std::make_shared<RateTableOf<Limiter>>(folder_ / name, *limit.rate, options,
                                                  RuntimeClock{now_, true});
  }

  /// Another process can take what a look has shown, so no look is final.
  void charge(Check& check) override { ChargeInTurn<FilePolicyStore>::run(check, false); }

  template <class Use>
  static auto with_limiter(const PolicyLimit& /*limit*/, RateTable& table, Use use) {
    return use(RateTableOf<Limiter>::limiter_in(table));
  }

 private:
  /// Under a `count`, each request holds a permit until its outcome is known. Each permit adds to
  /// the room of every key.
  static std::size_t max_permits_of(const PolicyLimit& limit) {
    if (limit.per.empty()) return 1000;
    const auto usual = static_cast<Cost>(Limiter::Options{}.max_permits);
    const Cost wanted = limit.count == Counted::all ? usual : limit.rate->capacity();
    return static_cast<std::size_t>(std::clamp<Cost>(wanted, usual, 32));
  }

  std::filesystem::path folder_;
  TimeFunction now_;
};

}  // namespace sluice::detail
