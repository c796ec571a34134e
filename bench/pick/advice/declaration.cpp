#include "pick/advice/declaration.hpp"

#include <fmt/format.h>

#include <array>
#include <stdexcept>
#include <vector>

#include <sluice/sluice.hpp>

#include "pick/text/page_layout.hpp"
#include "pick/text/strings.hpp"

namespace sluice::pick {
namespace {

struct Spelling {
  std::string_view algorithm;
  std::string_view type;
  bool has_buckets = false;
  std::string_view more_options{};
};

const Spelling& spelling_of(std::string_view algorithm) {
  static constexpr std::array<Spelling, algorithm_names.size()> spellings{
      {{"sliding_window", "SlidingWindow"},
       {"fixed_window", "FixedWindow"},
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

std::string type_of(const Spelling& spelling, const Rule& rule) {
  std::string one = fmt::format("sluice::{}", spelling.type);
  if (rule.further_rates.empty()) return one;
  return fmt::format("sluice::AllOf<{}>", fmt::join(std::vector(rule.rates().size(), one), ", "));
}

/// A limiter takes a bare rate for the default algorithm, and needs no name for its type.
bool is_bare_rate(const Spelling& spelling, const Rule& rule) {
  return spelling.algorithm == default_algorithm && rule.further_rates.empty();
}

std::string construction(Rate rate) {
  return fmt::format("sluice::Rate::parse(\"{}\")", sluice::to_string(rate));
}

/// The algorithm as a C++ expression.
std::string construction(const Spelling& spelling, const Rule& rule) {
  if (is_bare_rate(spelling, rule)) return construction(rule.rate);
  std::vector<std::string> limits;
  for (const Rate rate : rule.rates()) {
    std::string options;
    if (spelling.has_buckets) {
      options = fmt::format(", {{.buckets = {}{}}}", rule.buckets, spelling.more_options);
    } else if (rule.burst && limits.empty() && spelling.algorithm == "token_bucket") {
      options = fmt::format(", {{.burst = {}}}", *rule.burst);
    }
    limits.push_back(fmt::format("sluice::{}{{{}{}}}", spelling.type, construction(rate), options));
  }
  if (limits.size() == 1) return limits.front();
  return fmt::format("sluice::AllOf{{{}}}", fmt::join(limits, ", "));
}

}  // namespace

std::string keyed_declaration(std::string_view algorithm, const Rule& rule,
                              std::int64_t peak_live_keys) {
  const Spelling& spelling = spelling_of(algorithm);
  const std::size_t room = 2 * static_cast<std::size_t>(peak_live_keys);
  const std::string options = room > KeyedLimiterOptions<SlidingWindow>{}.max_keys
                                  ? fmt::format(", {{.max_keys = {}}}", room)
                                  : "";
  const std::string type = is_bare_rate(spelling, rule) ? "" : ", " + type_of(spelling, rule);
  return fmt::format("sluice::KeyedLimiter<std::string{}> limiter{{{}{}}};", type,
                     construction(spelling, rule), options);
}

std::string declaration(std::string_view algorithm, LockKind lock, const Rule& rule) {
  const Spelling& spelling = spelling_of(algorithm);
  if (is_bare_rate(spelling, rule) && lock == LockKind::mutex) {
    return fmt::format("sluice::RateLimiter limiter{{{}}};", construction(rule.rate));
  }
  return fmt::format("sluice::RateLimiter<{}, sluice::SteadyClock, sluice::{}> limiter{{{}}};",
                     type_of(spelling, rule), type_name(lock), construction(spelling, rule));
}

std::string on_several_lines(std::string code) {
  if (code.size() <= page_width) return code;
  code.insert(code.find('{') + 1, "\n    ");
  for (std::size_t at = 0; (at = code.find("}, sluice::", at)) != std::string::npos;) {
    code.replace(at + 2, 1, "\n                  ");
  }
  return code;
}

std::string_view type_name(LockKind lock) {
  return lock == LockKind::mutex ? "Mutex" : "Atomic";
}

}  // namespace sluice::pick
