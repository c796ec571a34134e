#pragma once

#include <string>
#include <string_view>

namespace sluice::pick {

/// A file that a flag names for a result. Each call throws std::runtime_error, with that flag.
class OutputFile {
 public:
  /// Refuses a place that cannot be written, so that it is known before the work. Changes nothing.
  OutputFile(std::string_view flag, std::string path);

  /// Whether it is a file that holds anything.
  [[nodiscard]] bool has_contents() const;
  [[nodiscard]] bool starts_with_ignoring_case(std::string_view text) const;

  /// Replaces the contents. If that fails, the old ones stay.
  void write(std::string_view contents) const;

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  std::string flag_;
  std::string path_;
};

}  // namespace sluice::pick
