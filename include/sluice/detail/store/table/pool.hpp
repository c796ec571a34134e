#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace sluice::detail {

/// Objects named by small numbers, for a slot that has no room for a pointer. 0 names none.
template <class T>
class Pool {
 public:
  /// After this, one `acquire` cannot fail. It may move the objects.
  void reserve_one() {
    if (first_free_ != 0) return;
    cells_.emplace_back();
    first_free_ = static_cast<std::uint32_t>(cells_.size());
  }

  [[nodiscard]] std::uint32_t acquire() noexcept {
    return std::exchange(first_free_, cells_[first_free_ - 1].next_free);
  }

  void release(std::uint32_t number) noexcept {
    cells_[number - 1] = {T{}, std::exchange(first_free_, number)};
  }

  [[nodiscard]] T& operator[](std::uint32_t number) noexcept { return cells_[number - 1].value; }

  void reserve(std::size_t count) { cells_.reserve(count); }

  [[nodiscard]] std::size_t heap_bytes() const noexcept { return cells_.capacity() * sizeof(Cell); }

 private:
  struct Cell {
    T value{};
    std::uint32_t next_free = 0;
  };

  std::vector<Cell> cells_;
  std::uint32_t first_free_ = 0;
};

}  // namespace sluice::detail
