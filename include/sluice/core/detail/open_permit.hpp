#pragma once

#include <cstddef>
#include <utility>

#include <sluice/base/exceptions.hpp>
#include <sluice/core/detail/operations.hpp>
#include <sluice/core/permit.hpp>

namespace sluice::detail {

/// What stands behind a `Permit` of any store. `run(operation)` runs an operation on the key that
/// was charged. If the store `is_async`, `run(operation, done)` does so without waiting.
template <class Amount, std::size_t count, class Run, bool is_async>
class OpenPermit final : public Reservation<Amount> {
 public:
  OpenPermit(const Amount& reserved, Run run) : reserved_{reserved}, run_{std::move(run)} {}
  OpenPermit(const OpenPermit&) = delete;
  OpenPermit& operator=(const OpenPermit&) = delete;

  /// If the user's hash or clock throws here, the charge stands as it would have anyway, and the
  /// permit's row stays in the ledger until the state is reset or dropped.
  ~OpenPermit() override {
    if (needs_release_) try_quietly([&] { run_(Release<count>{{}, receipt_}); });
  }

  void hold(const Receipt<count>& receipt) noexcept {
    receipt_ = receipt;
    needs_release_ = true;
  }

  bool settle(const Amount& actual) override {
    const Change change = run_(Settle<Amount, count>{{}, actual, reserved_, receipt_});
    needs_release_ = false;
    return change == Change::recorded;
  }

 private:
  void settle_then(const Amount& actual, const Callback<bool>& done) override {
    if constexpr (is_async) {
      needs_release_ = false;
      run_(Settle<Amount, count>{{}, actual, reserved_, receipt_},
           [done](Change change) { done(change == Change::recorded); });
    } else {
      done(settle(actual));
    }
  }

  Amount reserved_;
  Run run_;
  Receipt<count> receipt_;
  bool needs_release_ = false;
};

}  // namespace sluice::detail
