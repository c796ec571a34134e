#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include <sluice/base/compiler.hpp>
#include <sluice/mapped/options.hpp>

#if !defined(F_OFD_SETLK) || defined(__APPLE__)
#error "sluice: MappedLimiter needs robust mutexes and open file description locks, as Linux has."
#endif

namespace sluice::detail {

struct Unmap {
  std::size_t size;
  void operator()(std::byte* start) const noexcept { ::munmap(start, size); }
};

using Mapping = std::unique_ptr<std::byte, Unmap>;

/// The system calls on one open file. Every error names the file.
class PosixFile {
 public:
  explicit PosixFile(const std::filesystem::path& path)
      : name_{path.string()},
        descriptor_{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)} {
    if (descriptor_ < 0) fail("open");
  }

  PosixFile(const PosixFile&) = delete;
  PosixFile& operator=(const PosixFile&) = delete;
  ~PosixFile() { ::close(descriptor_); }

  [[noreturn]] SLUICE_COLD void refuse(std::string_view cause) const {
    throw MappedFileError{"sluice: " + name_ + " " + std::string{cause}};
  }

  [[noreturn]] SLUICE_COLD void fail(const char* action, int error = errno) const {
    throw std::system_error{error, std::generic_category(),
                            std::string{"sluice: cannot "} + action + " " + name_};
  }

  [[nodiscard]] std::uint64_t size() const {
    struct stat status {};
    if (::fstat(descriptor_, &status) != 0) fail("inspect");
    if (!S_ISREG(status.st_mode)) refuse("is not a regular file");
    return static_cast<std::uint64_t>(status.st_size);
  }

  /// What lies past the end of the file reads as 0.
  template <class T>
  [[nodiscard]] T read(std::uint64_t offset) const {
    T value{};
    if (::pread(descriptor_, &value, sizeof value, position(offset)) < 0) fail("read");
    return value;
  }

  template <class T>
  void write(std::uint64_t offset, const T& value) const {
    const ssize_t written = ::pwrite(descriptor_, &value, sizeof value, position(offset));
    if (written != sizeof value) fail("write", written < 0 ? errno : ENOSPC);
  }

  /// Writing to a mapped hole on a full disk raises SIGBUS, so a range gets its blocks first.
  void allocate(std::uint64_t offset, std::uint64_t size) const {
    int error = EINTR;
    while (error == EINTR) {
      error = ::posix_fallocate(descriptor_, position(offset), position(size));
    }
    if (error != 0) fail(("allocate " + std::to_string(size) + " bytes for").c_str(), error);
  }

  /// Gives back a range's blocks. Where the file system cannot, they are only wasted.
  void deallocate([[maybe_unused]] std::uint64_t offset,
                  [[maybe_unused]] std::uint64_t size) const {
#if defined(FALLOC_FL_PUNCH_HOLE)
    ::fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, position(offset),
                position(size));
#endif
  }

  void truncate(std::uint64_t size) const {
    if (::ftruncate(descriptor_, position(size)) != 0) fail("resize");
  }

  [[nodiscard]] Mapping map(std::uint64_t offset, std::uint64_t size) const {
    const auto length = static_cast<std::size_t>(position(size));
    if (length != size) fail("map", ENOMEM);
    void* start =
        ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, position(offset));
    if (start == MAP_FAILED) fail("map");  // NOLINT(performance-no-int-to-ptr): the system's macro
    // Keys lie at random, so reading ahead of one would only fill the page cache.
    ::posix_madvise(start, length, POSIX_MADV_RANDOM);
    return {static_cast<std::byte*>(start), Unmap{length}};
  }

  void flush(const Mapping& mapping) const {
    if (::msync(mapping.get(), mapping.get_deleter().size, MS_SYNC) != 0) fail("flush");
  }

  /// Waits for a lock of type `F_RDLCK` or `F_WRLCK` on one byte, or ends it with `F_UNLCK`. A lock
  /// belongs to the open file: children share it, and it ends with the last of them.
  void lock(off_t byte, short type) const {
    while (!request_lock(F_OFD_SETLKW, byte, type)) {
      if (errno != EINTR) fail("lock");
    }
  }

  [[nodiscard]] bool try_lock(off_t byte, short type) const {
    if (request_lock(F_OFD_SETLK, byte, type)) return true;
    if (errno != EAGAIN && errno != EACCES) fail("lock");
    return false;
  }

 private:
  [[nodiscard]] off_t position(std::uint64_t offset) const {
    if (offset > std::uint64_t{std::numeric_limits<off_t>::max()}) fail("use all of", EFBIG);
    return static_cast<off_t>(offset);
  }

  [[nodiscard]] bool request_lock(int command, off_t byte, short type) const noexcept {
    struct flock range {};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = byte;
    range.l_len = 1;
    return ::fcntl(descriptor_, command, &range) == 0;
  }

  std::string name_;
  int descriptor_;
};

}  // namespace sluice::detail
