#include "report.hpp"

#include <algorithm>
#include <cstdio>
#include <optional>
#include <string>
#include <vector>

namespace sluice::bench {
namespace {

void print_cell(std::optional<double> value, int decimals) {
  if (value) {
    std::printf(" %8.*f", decimals, *value);
  } else {
    std::printf(" %8s", "");
  }
}

bool has(const std::string& name, const char* part) {
  return name.find(part) != std::string::npos;
}

/// Each case is compared with a floor that gets its time in the same way.
std::string floor_of(const std::string& name) {
  if (has(name, "FastClock")) return "floor/FastClock";
  return has(name, "_at/") ? "floor_at/ring_of_timestamps" : "floor";
}

}  // namespace

bool RatioReport::ReportContext(const Context& context) {
  PrintBasicContext(&GetErrorStream(), context);
  return true;
}

void RatioReport::ReportRuns(const std::vector<Run>& runs) {
  for (const Run& run : runs) {
    if (run.run_type != Run::RT_Iteration) continue;
    if (run.counters.at("wrong").value == 0) {
      for (const auto& [counter, value] : run.counters) {
        cases_[run.run_name.function_name][counter].push_back(value);
      }
    } else {
      std::fprintf(stderr, "%s gave a wrong verdict\n", run.run_name.function_name.c_str());
      has_failed_ = true;
    }
  }
}

std::optional<double> RatioReport::figure(const std::string& name,
                                          const std::string& counter) const {
  if (!cases_.contains(name) || !cases_.at(name).contains(counter)) return std::nullopt;
  std::vector<double> samples = cases_.at(name).at(counter);
  std::ranges::sort(samples);
  return samples[name.ends_with("threads:1") ? 0 : samples.size() / 2];
}

void RatioReport::Finalize() {
  std::printf("%-62s %8s %8s %8s %8s %8s %8s\n", "case", "ns/call", "x floor", "x folly", "share",
              "p99", "p99.9");
  std::vector<std::string> names;
  for (const auto& entry : cases_) {
    names.push_back(entry.first);
  }
  std::stable_partition(names.begin(), names.end(),
                        [](const auto& name) { return has(name, "/default/"); });
  for (const std::string& name : names) {
    const double time = *figure(name, "ns");
    const auto ratio_to = [&](const std::string& peer) -> std::optional<double> {
      const std::string verdict = name.starts_with("admit") ? "admit/" : "deny/";
      const std::optional<double> base =
          figure(verdict + peer + name.substr(name.rfind('/')), "ns");
      return base ? std::optional{time / *base} : std::nullopt;
    };
    std::printf("%-62s", name.c_str());
    print_cell(time, 1);
    print_cell(ratio_to(floor_of(name)), 2);
    print_cell(ratio_to("folly"), 2);
    print_cell(figure(name, "share"), 2);
    print_cell(figure(name, "p99"), 0);
    print_cell(figure(name, "p99.9"), 0);
    std::printf("\n");
  }
  std::printf(
      "Every case that names no clock reads std::chrono::steady_clock, and those with _at none.\n");
}

}  // namespace sluice::bench
