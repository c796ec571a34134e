#include "pick/compare/waits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iterator>
#include <string_view>
#include <tuple>
#include <utility>

#include <sluice/sluice.hpp>

namespace sluice::pick {

void WaitTally::note_denial(Calls calls, const Call& call, const Decision& decision) {
  if (denied_.empty() || denied_.back().key != calls.key()) {
    denied_.push_back({calls.key(), std::ssize(calls)});
  }
  KeyTally& key = denied_.back();
  ++key.denied;
  if (!decision.can_retry()) return;

  ++waits_;
  waited_ns_ += static_cast<double>(decision.retry_after.count());
  key.longest_wait = std::max(key.longest_wait, decision.retry_after);
  const Duration start = std::max(call.time(), key.waits_until);
  const Duration end = detail::saturating_add(call.time(), decision.retry_after);
  if (end > start) {
    key.total_wait = detail::saturating_add(key.total_wait, end - start);
    key.waits_until = end;
  }
}

Waits WaitTally::finish() const {
  Waits waits{.clients_denied = std::ssize(denied_)};
  for (const KeyTally& key : denied_)
    waits.longest = std::max(waits.longest, key.longest_wait);
  if (waits_ > 0) waits.mean = Duration{std::llround(waited_ns_ / static_cast<double>(waits_))};

  const std::vector<std::string>& names = traffic_->keys;
  std::vector<KeyTally> most_denied(std::min(denied_.size(), most_denied_listed));
  std::partial_sort_copy(denied_.begin(), denied_.end(), most_denied.begin(), most_denied.end(),
                         [&](const KeyTally& left, const KeyTally& right) {
                           return std::tie(right.denied, names[left.key]) <
                                  std::tie(left.denied, names[right.key]);
                         });
  for (const KeyTally& key : most_denied) {
    waits.most_denied.push_back(
        {names[key.key], key.calls, key.denied, key.longest_wait, key.total_wait});
  }
  return waits;
}

std::string wait_text(Duration wait) {
  using namespace std::chrono_literals;
  static constexpr std::array<std::pair<Duration, std::string_view>, 5> units{
      {{1h, "h"}, {1min, "min"}, {1s, "s"}, {1ms, "ms"}, {1us, "us"}}};
  for (const auto& [length, symbol] : units) {
    const double count = static_cast<double>(wait.count()) / static_cast<double>(length.count());
    if (count >= (length > 1s ? 2 : 1)) return fmt::format("{:.1f} {}", count, symbol);
  }
  return wait == 0ns ? "0" : fmt::format("{} ns", wait.count());
}

}  // namespace sluice::pick
