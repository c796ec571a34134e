#include "pick/html/page_file.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <system_error>

#include "pick/html/markup.hpp"
#include "pick/text.hpp"

namespace sluice::pick::html {
namespace {

[[noreturn]] void refuse_file(const std::string& path, const std::string& cause) {
  throw std::runtime_error{"--html: cannot write \"" + printable(path) + "\": " + cause};
}

bool holds_other_data(const std::string& path) {
  if (!std::filesystem::is_regular_file(path) || std::filesystem::is_empty(path)) return false;
  std::string start(doctype.size(), '\0');
  std::ifstream{path, std::ios::binary}.read(start.data(), std::ssize(start));
  return !equal_ignoring_case(start, doctype);
}

}  // namespace

void check_page_file(const std::string& path) {
  std::error_code absent;
  const bool existed = std::filesystem::exists(std::filesystem::symlink_status(path, absent));
  if (!std::ofstream{path, std::ios::app}) {
    refuse_file(path, std::generic_category().message(errno));
  }
  if (!existed) std::filesystem::remove(path);
  if (holds_other_data(path)) {
    refuse_file(path, "it exists and is no HTML page; name another file, or remove it");
  }
}

void write_page_file(const std::string& path, std::string_view page) {
  std::ofstream file{path, std::ios::binary};
  file << page;
  file.close();
  if (!file) refuse_file(path, std::generic_category().message(errno));
}

}  // namespace sluice::pick::html
