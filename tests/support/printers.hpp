#pragma once

#include <ostream>

#include <sluice/types/decision.hpp>

namespace sluice {

/// GoogleTest finds this by its name, and would otherwise print a Decision as bytes.
inline void PrintTo(const Decision& decision, std::ostream* out) {
  *out << "{allowed " << decision.allowed << ", " << to_string(decision.reason) << ", index "
       << decision.limit_index << ", limit " << decision.limit << ", window "
       << decision.window.count() << ", remaining " << decision.remaining << ", retry_after "
       << decision.retry_after.count() << ", reset_after " << decision.reset_after.count() << '}';
}

}  // namespace sluice
