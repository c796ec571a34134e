#pragma once

namespace sluice::detail {

/// Calls `work` however its scope ends. `work` must not throw.
template <class Work>
class ScopeExit {
 public:
  explicit ScopeExit(Work work) noexcept : work_{work} {}
  ScopeExit(const ScopeExit&) = delete;
  ScopeExit& operator=(const ScopeExit&) = delete;
  ~ScopeExit() { work_(); }

 private:
  Work work_;
};

}  // namespace sluice::detail
