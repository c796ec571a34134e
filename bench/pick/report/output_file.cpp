#include "pick/report/output_file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <random>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <sluice/sluice.hpp>

#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

namespace fs = std::filesystem;

std::string last_system_error() {
  return std::generic_category().message(errno);
}

/// A device or a pipe, such as /dev/stdout, which is written and never replaced.
bool is_special(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(fs::status(path, absent));
}

bool write_and_close(std::ofstream& file, std::string_view contents) {
  file << contents;
  file.close();
  return file.good();
}

}  // namespace

OutputFile::OutputFile(std::string_view flag, std::string path)
    : flag_{flag}, path_{std::move(path)} {
  if (is_special(path_)) return;  // to open a pipe and close it would end its reader's input
  std::error_code absent;
  const bool existed = fs::exists(path_, absent);
  if (!std::ofstream{path_, std::ios::app}) refuse(last_system_error());
  if (!existed) fs::remove(fs::canonical(path_));
}

bool OutputFile::has_contents() const {
  return fs::is_regular_file(path_) && !fs::is_empty(path_);
}

bool OutputFile::starts_with_ignoring_case(std::string_view text) const {
  std::string start(text.size(), '\0');
  std::ifstream{path_, std::ios::binary}.read(start.data(), std::ssize(start));
  return equal_ignoring_case(start, text);
}

void OutputFile::write(std::string_view contents) const {
  const auto write_in_place = [&] {
    std::ofstream file{path_, std::ios::binary};
    if (!file || !write_and_close(file, contents)) refuse(last_system_error());
  };
  const bool exists = fs::exists(path_);
  if (is_special(path_) || (!exists && fs::is_symlink(path_))) return write_in_place();

  const fs::path target = fs::weakly_canonical(path_);
  const fs::path next =
      target.parent_path() / fmt::format(".sluice-pick-{:08x}", std::random_device{}());
  std::ofstream file{next, std::ios::binary};
  // A file may be the user's to write in a folder that is not.
  if (!file && errno == EACCES) return write_in_place();
  if (!file) refuse(last_system_error());

  std::error_code error;
  const detail::ScopeExit tidy_up{[&] { fs::remove(next, error); }};
  if (exists) fs::permissions(next, fs::status(target).permissions(), error);
  if (!write_and_close(file, contents)) refuse(last_system_error());
  fs::rename(next, target, error);
  if (error) refuse(error.message());
}

void OutputFile::refuse(const std::string& cause) const {
  throw std::runtime_error{
      fmt::format("{}: cannot write \"{}\": {}", flag_, printable(path_), cause)};
}

}  // namespace sluice::pick
