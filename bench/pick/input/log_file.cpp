#include "pick/input/log_file.hpp"

#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "pick/input/errors.hpp"

namespace sluice::pick {

std::string name_of_log(const std::string& path) {
  return path == "-" ? "standard input" : path;
}

LogFile::LogFile(const std::string& path, std::function<void(std::uint64_t)> observer)
    : name_{name_of_log(path)},
      observer_{std::move(observer)},
      buffer_(std::size_t{1} << 16U),
      file_{path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rb")} {
  if (file_ == nullptr) {
    throw InputError{name_, "cannot open: " + std::generic_category().message(errno)};
  }
}

LogFile::~LogFile() {
  gzclose(file_);
}

LogFile::int_type LogFile::underflow() {
  const int size = gzread(file_, buffer_.data(), static_cast<unsigned>(buffer_.size()));
  // A gzip file that was cut short shows only here: the read itself reports a plain end.
  int status = Z_OK;
  gzerror(file_, &status);
  if (status != Z_OK) {
    throw InputError{
        name_, "cannot read: " + (status == Z_ERRNO ? std::generic_category().message(errno)
                                                    : "the gzip data is damaged or cut short")};
  }
  if (size <= 0) return traits_type::eof();
  const z_off_t offset = gzoffset(file_);  // a pipe has none
  observer_(static_cast<std::uint64_t>(offset < 0 ? gztell(file_) : offset));
  setg(buffer_.data(), buffer_.data(), buffer_.data() + size);
  return traits_type::to_int_type(buffer_.front());
}

}  // namespace sluice::pick
