#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sluice::pick {

/// Numbers texts in the order in which they first come. Looking one up allocates nothing.
class Dictionary {
 public:
  static constexpr std::size_t batch_size = 32;

  [[nodiscard]] std::uint32_t id_of(std::string_view text) { return id_of(text, hash_of(text)); }

  /// For up to `batch_size` texts. A lookup waits for memory twice, and these wait together.
  [[nodiscard]] std::array<std::uint32_t, batch_size> ids_of(std::span<const std::string> texts) {
    std::array<std::uint32_t, batch_size> hashes{};
    const std::size_t mask = slots_.size() - 1;
    for (std::size_t index = 0; index < texts.size(); ++index) {
      hashes[index] = hash_of(texts[index]);
      __builtin_prefetch(&slots_[hashes[index] & mask]);
    }
    for (std::size_t index = 0; index < texts.size(); ++index) {
      const std::uint32_t id = slots_[place_of(hashes[index], hashes[index])].id;
      if (id != vacant) __builtin_prefetch(&texts_[id]);
    }
    std::array<std::uint32_t, batch_size> ids{};
    for (std::size_t index = 0; index < texts.size(); ++index)
      ids[index] = id_of(texts[index], hashes[index]);
    return ids;
  }

  [[nodiscard]] std::vector<std::string> take_texts() && { return std::move(texts_); }

 private:
  static constexpr std::uint32_t vacant = UINT32_MAX;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t id = vacant;
  };

  static std::uint32_t hash_of(std::string_view text) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>{}(text));
  }

  /// The first slot from `from` on that has this hash, or is vacant.
  [[nodiscard]] std::size_t place_of(std::uint32_t hash, std::size_t from) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = from & mask;
    while (slots_[at].id != vacant && slots_[at].hash != hash)
      at = (at + 1) & mask;
    return at;
  }

  std::uint32_t id_of(std::string_view text, std::uint32_t hash) {
    std::size_t at = place_of(hash, hash);
    for (; slots_[at].id != vacant; at = place_of(hash, at + 1)) {
      if (texts_[slots_[at].id] == text) return slots_[at].id;
    }
    const auto id = static_cast<std::uint32_t>(texts_.size());
    slots_[at] = {.hash = hash, .id = id};
    texts_.emplace_back(text);
    if (texts_.size() * 2 > slots_.size()) grow();
    return id;
  }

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
