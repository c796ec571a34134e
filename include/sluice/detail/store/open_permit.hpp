#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include <sluice/detail/base/exceptions.hpp>
#include <sluice/detail/operation/operations.hpp>
#include <sluice/permit.hpp>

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
  void start_settling([[maybe_unused]] const Amount& actual,
                      [[maybe_unused]] std::unique_ptr<SettleCallback>& done) override {
    if constexpr (is_async) {
      needs_release_ = false;
      run_(Settle<Amount, count>{{}, actual, reserved_, receipt_},
           [callback = std::move(done)](Change change) {
             callback->call(change == Change::recorded);
           });
    }
  }

  Amount reserved_;
  Run run_;
  Receipt<count> receipt_;
  bool needs_release_ = false;
};

}  // namespace sluice::detail
