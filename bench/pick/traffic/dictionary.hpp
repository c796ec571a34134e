#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice::pick {

/// Numbers texts in the order in which they first come. Looking one up allocates nothing.
class Dictionary {
 public:
  [[nodiscard]] std::uint32_t id_of(std::string_view text) {
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash & mask;
    for (; slots_[at].id != vacant; at = (at + 1) & mask) {
      if (slots_[at].hash == hash && texts_[slots_[at].id] == text) return slots_[at].id;
    }
    const auto id = static_cast<std::uint32_t>(texts_.size());
    slots_[at] = {.hash = hash, .id = id};
    texts_.emplace_back(text);
    if (texts_.size() * 2 > slots_.size()) grow();
    return id;
  }

  [[nodiscard]] const std::vector<std::string>& texts() const { return texts_; }
  [[nodiscard]] std::vector<std::string> take_texts() && { return std::move(texts_); }

 private:
  static constexpr std::uint32_t vacant = UINT32_MAX;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t id = vacant;
  };

  void grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
    const std::size_t mask = slots_.size() - 1;
    for (const Slot& slot : old) {
      if (slot.id == vacant) continue;
      std::size_t at = slot.hash & mask;
      while (slots_[at].id != vacant)
        at = (at + 1) & mask;
      slots_[at] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(16);  // a power of two, at most half in use
  std::vector<std::string> texts_;
};

}  // namespace sluice::pick
