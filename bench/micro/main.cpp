#include <array>
#include <string>
#include <vector>

#include <benchmark/benchmark.h>

#include "measure.hpp"
#include "report.hpp"
#include "subject.hpp"

int main(int argc, char** argv) {
  // Many short runs in random order, unless a later flag says otherwise.
  std::array<std::string, 2> defaults{"--benchmark_repetitions=40",
                                      "--benchmark_enable_random_interleaving=true"};
  std::vector<char*> arguments{argv[0], defaults[0].data(), defaults[1].data()};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  int count = static_cast<int>(arguments.size());
  benchmark::Initialize(&count, arguments.data());
  if (benchmark::ReportUnrecognizedArguments(count, arguments.data())) return 2;

  sluice::bench::Cases cases;
  sluice::bench::add_peers(cases);
  sluice::bench::add_limiters(cases);
  for (const sluice::bench::Case& timed : cases) {
    sluice::bench::register_case(timed);
  }

  sluice::bench::RatioReport report;
  benchmark::RunSpecifiedBenchmarks(&report);
  benchmark::Shutdown();
  return report.has_failed() ? 1 : 0;
}
