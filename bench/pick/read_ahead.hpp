#pragma once

#include <cstddef>

#include "pick/traffic.hpp"

namespace sluice::pick {

/// How many calls ahead memory is asked for. With many keys, a replay mostly waits for it.
inline constexpr std::size_t calls_read_ahead = 16;

inline void prefetch([[maybe_unused]] const void* address) {
#if defined(__GNUC__)
  __builtin_prefetch(address);
#endif
}

/// Runs ahead of a walk through the events key by key, which jumps about in Traffic::events.
class ReadAhead {
 public:
  ReadAhead(const Traffic& traffic, const EventsByKey& groups)
      : events_{traffic.events.data()}, groups_{&groups} {
    for (std::size_t call = 0; call < calls_read_ahead; ++call)
      step();
  }

  /// Once for each event that the walk visits.
  void step() {
    for (; key_ < groups_->size(); ++key_, call_ = 0) {
      const auto& positions = (*groups_)[key_];
      if (call_ < positions.size()) return prefetch(&events_[positions[call_++]]);
      if (key_ + calls_read_ahead < groups_->size()) {
        prefetch((*groups_)[key_ + calls_read_ahead].data());
      }
    }
  }

 private:
  const Event* events_;
  const EventsByKey* groups_;
  std::size_t key_ = 0;
  std::size_t call_ = 0;
};

}  // namespace sluice::pick
