#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <sluice/algorithm/any_algorithm.hpp>
#include <sluice/base/exceptions.hpp>
#include <sluice/clock/detail/runtime_clock.hpp>
#include <sluice/mapped/mapped_limiter.hpp>
#include <sluice/policy/config.hpp>
#include <sluice/policy/detail/charge_in_turn.hpp>
#include <sluice/policy/detail/check.hpp>
#include <sluice/policy/detail/limit_key.hpp>
#include <sluice/policy/detail/rate_table.hpp>
#include <sluice/policy/detail/store.hpp>

namespace sluice::detail {

/// A `MappedLimiter` for each rate, with its file in one folder. Usage lies in the file, so a limit
/// that has changed just opens it again.
class FilePolicyStore final : public PolicyStore {
  struct Limiter : MappedLimiter<AnyAlgorithm, RuntimeClock> {
    using MappedLimiter::MappedLimiter;

    [[nodiscard]] bool claim(std::uint16_t scope) {
      return store_.file().table().claim(scope + 1U);
    }

    void take_over_keys(const AnyAlgorithm& old) { store_.take_over_keys(old, rule()); }
  };

 public:
  FilePolicyStore(const std::filesystem::path& folder, TimeFunction now)
      : folder_{std::filesystem::absolute(folder)}, now_{std::move(now)} {
    std::filesystem::create_directories(folder_);
  }

  std::shared_ptr<RateTable> open(const PolicyLimit& limit, TableRole role,
                                  const FormerRate* former) override {
    if (former != nullptr && limit.rate == former->limit.rate &&
        have_same_table_options(limit, former->limit)) {
      return former->table;
    }
    std::string name = stored_name(limit.name);
    if (limit.per.empty()) name.append(".global");
    if (role == TableRole::strikes) name.append(".strikes");
    // The plain name is for the first `per` that the limit had.
    std::shared_ptr<RateTable> table = open_file(name, limit);
    if (limiter_in(*table).claim(scope_of(limit))) return table;
    return open_file(name + ".per-" + std::to_string(scope_of(limit)), limit);
  }

  void end_opening(bool is_abandoned) noexcept override {
    for (const std::filesystem::path& path : std::exchange(new_files_, {})) {
      if (is_abandoned) try_quietly([&] { TableFile::remove(path); });
    }
  }

  /// It is too late to refuse the reload, so an error is only reported. A key that it leaves out
  /// moves with its next request.
  void carry_over(const PolicyLimit& limit, RateTable& table, const FormerRate& former) override {
    try_or_report([&] { limiter_in(table).take_over_keys(*former.limit.rate); },
                  [&](const char* cause) {
                    std::fprintf(stderr, "%s; the limit \"%s\" was being reloaded\n", cause,
                                 limit.name.c_str());
                  });
  }

  /// Another process can take what a look has shown, so no look is final.
  void charge(Check& check) override {
    check.sees_passing_charges = check.policy->limits.size() > 1;
    ChargeInTurn<FilePolicyStore>::run(check, false);
  }

  static Limiter& limiter_in(RateTable& table) noexcept {
    return RateTableOf<Limiter>::limiter_in(table);
  }

 private:
  std::shared_ptr<RateTable> open_file(const std::string& name, const PolicyLimit& limit) {
    const std::filesystem::path path = folder_ / (name + ".sluice");
    if (!std::filesystem::exists(path)) new_files_.push_back(path);
    const Limiter::Options options{
        .max_keys = limit.per.empty() ? 1 : limit.max_keys.value_or(Limiter::Options{}.max_keys),
        .when_full = limit.when_full,
        .keep_idle = limit.keep_idle};
    return std::make_shared<RateTableOf<Limiter>>(path, *limit.rate, options,
                                                  RuntimeClock{now_, true});
  }

  std::filesystem::path folder_;
  TimeFunction now_;
  /// Those that the policy which is being opened has made.
  std::vector<std::filesystem::path> new_files_;
};

}  // namespace sluice::detail
