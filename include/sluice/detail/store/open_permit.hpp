#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <sluice/detail/operation/account.hpp>
#include <sluice/permit.hpp>

namespace sluice::detail {

/// The reservation of an in-memory limiter. `run(step)` runs a step on the state that was charged,
/// and returns whether there was room for it.
template <class Amount, class Run>
class OpenPermit final : public Reservation<Amount> {
 public:
  OpenPermit(const Amount& reserved, Run runner) : run{std::move(runner)}, reserved_{reserved} {}
  OpenPermit(const OpenPermit&) = delete;
  OpenPermit& operator=(const OpenPermit&) = delete;

  ~OpenPermit() override {
    if (number != 0) run(Release{number});
  }

  bool settle(const Amount& actual) override {
    const bool is_recorded = run(Settle<Amount>{number, reserved_, actual});
    number = 0;
    return is_recorded;
  }

  Run run;
  std::uint64_t number = 0;  ///< In the ledgers; 0 if it is in none.

 private:
  Amount reserved_;
};

/// Made before the charge, so that a failed allocation charges nothing.
template <class Amount, class Run>
std::unique_ptr<OpenPermit<Amount, Run>> blank_permit(const Amount& reserved, Run run) {
  return std::make_unique<OpenPermit<Amount, Run>>(reserved, std::move(run));
}

}  // namespace sluice::detail
