#include "support/watched_heap.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <new>

namespace sluice::testing {
namespace {

struct Heap {
  alignas(4096) std::array<std::byte, 65'536> arena;
  std::size_t arena_used;
  bool arena_is_on;
  std::size_t allocations;
  std::size_t failing_allocation;
  std::size_t failing_size;
};

Heap& heap() {
  static Heap instance{};
  return instance;
}

std::size_t round_up(std::size_t size, std::size_t unit) {
  return (size + unit - 1) / unit * unit;
}

void* try_allocate(std::size_t size, std::size_t alignment) noexcept {
  Heap& state = heap();
  if (++state.allocations == state.failing_allocation) return nullptr;
  if (state.failing_size != 0 && size >= state.failing_size) return nullptr;
  alignment = std::max(alignment, alignof(std::max_align_t));
  size = round_up(std::max<std::size_t>(size, 1), alignment);
  if (!state.arena_is_on) return std::aligned_alloc(alignment, size);
  const std::size_t start = round_up(state.arena_used, alignment);
  if (start + size > state.arena.size()) return nullptr;
  state.arena_used = start + size;
  return arena().subspan(start).data();
}

void* allocate(std::size_t size, std::size_t alignment) {
  void* memory = try_allocate(size, alignment);
  if (memory == nullptr) throw std::bad_alloc{};
  return memory;
}

void release(void* memory) noexcept {
  const std::less<const void*> is_before;
  if (is_before(memory, &arena().front()) || is_before(&arena().back(), memory)) {
    std::free(memory);
  }
}

}  // namespace

std::size_t allocation_count() {
  return heap().allocations;
}

void fail_allocation(std::size_t number) {
  heap().failing_allocation = number;
}

void fail_allocations_from(std::size_t size) {
  heap().failing_size = size;
}

void allocate_from_arena(bool is_on) {
  heap().arena_is_on = is_on;
  heap().arena_used = 0;
}

std::span<std::byte> arena() {
  return heap().arena;
}

}  // namespace sluice::testing

using sluice::testing::allocate;
using sluice::testing::release;
using sluice::testing::try_allocate;

void* operator new(std::size_t size) {
  return allocate(size, 1);
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return allocate(size, static_cast<std::size_t>(alignment));
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return try_allocate(size, 1);
}
void operator delete(void* memory) noexcept {
  release(memory);
}
void operator delete(void* memory, std::size_t /*size*/) noexcept {
  release(memory);
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}
void operator delete(void* memory, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  release(memory);
}

// The standard library's array forms would call those above, but a sanitizer brings its own.
void* operator new[](std::size_t size) {
  return allocate(size, 1);
}
void operator delete[](void* memory) noexcept {
  release(memory);
}
void operator delete[](void* memory, std::size_t /*size*/) noexcept {
  release(memory);
}
