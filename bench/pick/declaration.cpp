#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include <sluice/keyed_limiter_options.hpp>

#include "pick/recommendation.hpp"
#include "pick/text.hpp"

namespace sluice::pick {
namespace {

struct Spelling {
  std::string_view algorithm;
  std::string_view type;
  bool has_buckets = false;
  std::string_view more_options{};
};

const Spelling& spelling_of(std::string_view algorithm) {
  static constexpr std::array<Spelling, AnyAlgorithm::names.size()> spellings{
      {{"fixed_window", "FixedWindow"},
       {"sliding_log", "SlidingLog"},
       {"ring_window", "RingWindow", true},
       {"ring_window_strict", "RingWindow", true, ", .strict = true"},
       {"weighted_window", "WeightedWindow"},
       {"token_bucket", "TokenBucket"}}};
  for (const Spelling& spelling : spellings) {
    if (spelling.algorithm == algorithm) return spelling;
  }
  throw std::invalid_argument{"no algorithm is named " + excerpt(algorithm)};
}

/// The algorithm as a C++ expression.
std::string construction(const Spelling& spelling, const Rule& rule) {
  const std::string options =
      spelling.has_buckets
          ? fmt::format(", {{.buckets = {}{}}}", rule.buckets, spelling.more_options)
          : "";
  return fmt::format("sluice::{}{{sluice::Rate::parse(\"{}\"){}}}", spelling.type,
                     sluice::to_string(rule.rate), options);
}

}  // namespace

std::string keyed_declaration(std::string_view algorithm, const Rule& rule,
                              std::int64_t peak_live_keys) {
  const Spelling& spelling = spelling_of(algorithm);
  const std::size_t room = 2 * static_cast<std::size_t>(peak_live_keys);
  const std::string options = room > KeyedLimiterOptions<FixedWindow>{}.max_keys
                                  ? fmt::format(", {{.max_keys = {}}}", room)
                                  : "";
  return fmt::format("sluice::KeyedLimiter<std::string, sluice::{}> limiter{{{}{}}};",
                     spelling.type, construction(spelling, rule), options);
}

std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule) {
  const Spelling& spelling = spelling_of(algorithm);
  return fmt::format(
      "sluice::RateLimiter<sluice::{}, sluice::SteadyClock, sluice::{}> limiter{{{}}};",
      spelling.type, type_name(lock), construction(spelling, rule));
}

std::string_view type_name(LockKind lock) {
  return lock == LockKind::mutex ? "Mutex" : "Atomic";
}

}  // namespace sluice::pick
