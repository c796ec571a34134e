#include "pick/waits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <iterator>
#include <string_view>
#include <tuple>
#include <utility>

#include <sluice/detail/base/saturate.hpp>

namespace sluice::pick {

void WaitTally::note(const Event& event, const Decision& decision) {
  KeyTally& key = keys_[event.key];
  ++key.calls;
  if (decision.allowed) return;
  ++key.denied;
  if (!decision.can_retry()) return;

  ++waits_;
  waited_ns_ += static_cast<double>(decision.retry_after.count());
  key.longest_wait = std::max(key.longest_wait, decision.retry_after);
  const Duration start = std::max(event.time, key.waits_until);
  const Duration end = detail::saturating_add(event.time, decision.retry_after);
  if (end > start) {
    key.total_wait = detail::saturating_add(key.total_wait, end - start);
    key.waits_until = end;
  }
}

Waits WaitTally::finish() const {
  Waits waits;
  std::vector<std::size_t> denied;
  for (std::size_t key = 0; key < keys_.size(); ++key) {
    if (keys_[key].denied > 0) denied.push_back(key);
    waits.longest = std::max(waits.longest, keys_[key].longest_wait);
  }
  waits.clients_denied = std::ssize(denied);
  if (waits_ > 0) waits.mean = Duration{std::llround(waited_ns_ / static_cast<double>(waits_))};

  std::vector<std::size_t> most_denied(std::min(denied.size(), most_denied_listed));
  std::partial_sort_copy(denied.begin(), denied.end(), most_denied.begin(), most_denied.end(),
                         [&](std::size_t left, std::size_t right) {
                           return std::tie(keys_[right].denied, traffic_->keys[left]) <
                                  std::tie(keys_[left].denied, traffic_->keys[right]);
                         });
  for (const std::size_t key : most_denied) {
    const KeyTally& tally = keys_[key];
    waits.most_denied.push_back(
        {traffic_->keys[key], tally.calls, tally.denied, tally.longest_wait, tally.total_wait});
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
