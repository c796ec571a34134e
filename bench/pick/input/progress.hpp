#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>

namespace sluice::pick {

/// The stream itself if it is standard error on a terminal, or else null.
[[nodiscard]] std::ostream* terminal_or_null(std::ostream& errors);

/// A bar on one line of a terminal, erased when it is destroyed. With no terminal it does nothing.
class Progress {
 public:
  /// A total of 0 is unknown, as a pipe's is; the bar then counts bytes.
  Progress(std::ostream* terminal, std::string label, std::uint64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  Progress(Progress&&) = delete;
  Progress& operator=(Progress&&) = delete;
  ~Progress();

  /// Draws only when the figure shown changes, so it may be called often.
  void show(std::uint64_t done);

 private:
  std::ostream* terminal_;
  std::string label_;
  std::uint64_t total_;
  std::optional<std::uint64_t> shown_;
};

}  // namespace sluice::pick
