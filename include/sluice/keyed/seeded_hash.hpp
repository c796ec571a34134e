#pragma once

namespace sluice {

/// The default `Hash` of a `KeyedLimiter`. It hashes integers, enums, strings, and tuples, pairs
/// and arrays of those under a secret of the table's own, so that nobody can choose keys that
/// collide. Any other type goes through its `std::hash`.
struct SeededHash {};

}  // namespace sluice
