#include "pick/input/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

namespace sluice::pick {

std::ostream* terminal_or_null(std::ostream& errors) {
  return &errors == &std::cerr && isatty(STDERR_FILENO) != 0 ? &errors : nullptr;
}

Progress::Progress(std::ostream* terminal, std::string label, std::uint64_t total)
    : terminal_{terminal}, label_{std::move(label)}, total_{total} {}

Progress::~Progress() {
  if (shown_) *terminal_ << "\r\x1b[K" << std::flush;
}

void Progress::show(std::uint64_t done) {
  if (terminal_ == nullptr) return;
  const std::uint64_t figure = total_ == 0 ? done >> 20U : std::min(done, total_) * 100 / total_;
  if (std::exchange(shown_, figure) == figure) return;
  const std::string bar = total_ == 0
                              ? fmt::format("{} MiB", figure)
                              : fmt::format("[{:<25}] {:3}%", std::string(figure / 4, '#'), figure);
  *terminal_ << fmt::format("\r{} {}\x1b[K", label_, bar) << std::flush;
}

}  // namespace sluice::pick
