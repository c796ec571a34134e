#pragma once

#include <cstdint>
#include <functional>
#include <streambuf>
#include <string>
#include <vector>

struct gzFile_s;

namespace sluice::pick {

/// The name that messages give to a path, of which "-" is standard input.
[[nodiscard]] std::string name_of_log(const std::string& path);

/// The bytes of a file, plain or gzip. Opening and reading throw InputError.
class LogFile final : public std::streambuf {
 public:
  /// After each read, the observer gets the number of bytes taken from the disk or pipe so far.
  LogFile(const std::string& path, std::function<void(std::uint64_t)> observer);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  LogFile(LogFile&&) = delete;
  LogFile& operator=(LogFile&&) = delete;
  ~LogFile() override;

 private:
  int_type underflow() override;

  std::string name_;
  std::function<void(std::uint64_t)> observer_;
  std::vector<char> buffer_;
  gzFile_s* file_;
};

}  // namespace sluice::pick
