#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <sluice/base/atomic_word.hpp>

namespace sluice::testing {

using detail::Bits;
using Memory = std::vector<Bits>;

/// One atomic operation on one word.
struct Step {
  enum class Kind : std::uint8_t { load, load_low, load_high, exchange };

  Kind kind = Kind::load;
  std::size_t word = 0;
  Bits expected{};
  Bits desired{};

  /// Returns what the caller gets to see: the bits loaded, or in `low` whether it exchanged.
  Bits apply_to(Memory& memory) const {
    Bits& bits = memory.at(word);
    if (kind == Kind::load) return bits;
    if (kind == Kind::load_low) return {bits.low, 0};
    if (kind == Kind::load_high) return {0, bits.high};
    if (bits != expected) return {0, 0};
    bits = desired;
    return {1, 0};
  }
};

/// Where stepping words keep their bits, and who answers their steps. One exists at a time.
class Machine {
 public:
  Machine() { current = this; }
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() { current = nullptr; }

  virtual std::size_t add_word(Bits initial) = 0;
  virtual Bits take(const Step& step) = 0;

  static inline Machine* current = nullptr;
};

/// The interface of `AtomicWord`, with every operation left to the machine.
class SteppingWord {
 public:
  SteppingWord() : SteppingWord{Bits{}} {}
  explicit SteppingWord(Bits initial) : word_{Machine::current->add_word(initial)} {}

  [[nodiscard]] Bits load() const { return take(Step::Kind::load); }
  [[nodiscard]] std::uint64_t load_low() const { return take(Step::Kind::load_low).low; }
  [[nodiscard]] std::uint64_t load_high() const { return take(Step::Kind::load_high).high; }

  [[nodiscard]] bool compare_exchange(Bits expected, Bits desired) const {
    return Machine::current->take({Step::Kind::exchange, word_, expected, desired}).low != 0;
  }

 private:
  [[nodiscard]] Bits take(Step::Kind kind) const { return Machine::current->take({kind, word_}); }

  std::size_t word_;
};

/// The lock policy that runs the code of `Atomic` on stepping words.
struct Stepping {
  using Word = SteppingWord;
};

}  // namespace sluice::testing
