// A libFuzzer target: any bytes give sound traffic or an InputError, and neither steers a terminal.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <sstream>

#include "pick/input/errors.hpp"
#include "pick/input/read_traffic.hpp"

namespace sluice::pick {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void require_printable(std::string_view text) {
  require(std::none_of(text.begin(), text.end(), [](unsigned char byte) { return byte < ' '; }));
}

void check(const std::string& text, const ReadOptions& options) {
  std::stringbuf bytes{text};
  try {
    const Traffic traffic = read_traffic(bytes, "log", options);
    require(!traffic.events.empty() && (options.skip_bad_rows || traffic.skipped_rows == 0));
    Duration previous{0};
    for (const Event& event : traffic.events) {
      require(event.time >= previous && event.cost >= 0 && event.key < traffic.keys.size());
      previous = event.time;
    }
    require_printable(traffic.reading);
    for (const std::string& warning : traffic.warnings)
      require_printable(warning);
  } catch (const InputError& error) {
    require_printable(error.what());
  }
}

}  // namespace
}  // namespace sluice::pick

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sluice::pick;
  const std::string text{data, data + size};
  check(text, {});
  check(text, {.fields = {.time = "", .key = "none", .cost = "bytes"},
               .times = {.unit = time_units[1], .order = DateOrder::month_first},
               .skip_bad_rows = true});
  return 0;
}
