#pragma once

#include <cstddef>

namespace sluice::detail {

/// One member of an array of rows, seen as a column of numbers that is stored as a Fenwick tree.
/// Adding to a row and to all rows after it takes O(log n), as does reading one.
///
/// The numbers wrap, so subtracting is adding a negative. Rows may be removed from the end, or
/// appended with a member of 0 and then `set`.
template <class Row, class Number>
struct FenwickColumn {
  Row* rows;
  std::size_t size;
  Number Row::*member;

  [[nodiscard]] Number at(std::size_t index) const noexcept {
    Number value = 0;
    for (std::size_t count = index + 1; count > 0; count &= count - 1) {
      value = value + rows[count - 1].*member;
    }
    return value;
  }

  void add_from(std::size_t index, Number amount) const noexcept {
    for (; index < size; index |= index + 1) {
      rows[index].*member = rows[index].*member + amount;
    }
  }

  void subtract_from(std::size_t index, Number amount) const noexcept {
    add_from(index, Number{0} - amount);
  }

  void set(std::size_t index, Number value) const noexcept {
    const Number change = value - at(index);
    add_from(index, change);
    subtract_from(index + 1, change);
  }
};

}  // namespace sluice::detail
