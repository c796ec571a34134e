#pragma once

#include <cstddef>
#include <span>

/// A program that links watched_heap.cpp has its operator new replaced. It is for one thread.
namespace sluice::testing {

/// Calls of operator new since the program began.
std::size_t allocation_count();

/// Makes operator new fail once: in the call that takes allocation_count() to `number`. 0 is none.
void fail_allocation(std::size_t number);

/// Makes operator new fail for every size from this one up. 0 ends that.
void fail_allocations_from(std::size_t size);

/// While it is on, operator new takes its memory from arena(), beginning at the start.
void allocate_from_arena(bool is_on);

/// Whole pages that hold nothing else, so that a test can forbid writing to them.
std::span<std::byte> arena();

}  // namespace sluice::testing
