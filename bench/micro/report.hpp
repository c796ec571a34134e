#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

namespace sluice::bench {

/// Prints one line a case, with its ratios to the floor and to folly from the same run.
///
/// Noise only ever slows one thread, so it gets its best repetition. It speeds up contending
/// threads by keeping them apart, so they get their median.
class RatioReport : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override;
  void ReportRuns(const std::vector<Run>& runs) override;
  void Finalize() override;

  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  using Samples = std::map<std::string, std::vector<double>>;

  [[nodiscard]] std::optional<double> figure(const std::string& name,
                                             const std::string& counter) const;

  std::map<std::string, Samples> cases_;
  bool has_failed_ = false;
};

}  // namespace sluice::bench
