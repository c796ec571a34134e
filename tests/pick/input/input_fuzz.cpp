// A libFuzzer target: any bytes give sound traffic or an InputError, and neither steers a terminal.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "pick/input/errors.hpp"
#include "pick/input/read_traffic.hpp"
#include "pick/input/sample_logs.hpp"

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
    for (const AttributeColumn& column : traffic.attributes)
      require(column.value_of_event.size() == traffic.events.size());
    require_printable(traffic.reading);
    for (const std::string& warning : traffic.warnings)
      require_printable(warning);
  } catch (const InputError& error) {
    require_printable(error.what());
  } catch (const std::invalid_argument& error) {
    require(!options.format.empty());
    require_printable(error.what());
  }
}

}  // namespace
}  // namespace sluice::pick

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace sluice::pick;
  const std::string text{data, data + size};
  // The size chooses the options, so that one run is quick and every mutation may reach another.
  const std::size_t line_end = std::min(text.find('\n'), size);
  if (text.starts_with('$') || text.starts_with('%')) {
    check(text.substr(line_end), {.skip_bad_rows = true, .format = text.substr(0, line_end)});
  } else if (size % 3 == 0) {
    check(text, {});
  } else if (size % 3 == 1) {
    check(text, {.fields = {.time = "", .key = "none", .cost = "bytes"},
                 .times = {.unit = time_units[1], .order = DateOrder::month_first},
                 .skip_bad_rows = true});
  } else {
    check(text, {.fields = {.time = "", .key = "address,path", .cost = ""},
                 .skip_bad_rows = true,
                 .attributes = {"address", "method", "host", "path", "header.x-forwarded-for"},
                 .clients = {.trusted_proxies = {"10.0.0.0/8"}},
                 .skip = {"*.css", "address=192.0.2.1"}});
  }
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer defines it
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

/// Starts now and then from a log of a known kind, which chance alone would never spell.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  using namespace sluice::pick;
  if (size < 16 || seed % 8 == 0) {
    const SampleLog& sample = sample_logs[seed / 8 % sample_logs.size()];
    const SampleWrapper& wrapper = sample_wrappers[seed / 1024 % sample_wrappers.size()];
    std::string text = log_of(sample, seed / 512 % 2 == 0 ? sample_wrappers.front() : wrapper, 2);
    if (sample.format.find_first_of("$%") == 0) text.insert(0, std::string{sample.format} + '\n');
    size = std::min(text.size(), most);
    std::copy_n(text.begin(), size, data);
  }
  return LLVMFuzzerMutate(data, size, most);
}
