#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "policy/fixture.hpp"
#include "policy/naive_matching.hpp"

namespace sluice::testing {
namespace {

using Texts = std::map<std::string, std::string>;

/// The policy's table of rules, followed word by word, on sliding logs.
class NaivePolicy {
 public:
  struct Verdict {
    std::string name = "admitted";
    Duration wait{};
  };

  PolicyConfig config;

  Verdict check(const Texts& request, Duration now, RequestOutcome outcome) {
    for (const PolicyMatch& match : config.exempt) {
      if (fits(match, request, false) && fits(match, request, true)) return {"exempt"};
    }
    const Cost cost = cost_of(request);
    const Counted left_out =
        outcome == RequestOutcome::success ? Counted::failures : Counted::successes;
    Verdict verdict;
    std::vector<Usage*> to_charge;
    for (const PolicyLimit& limit : config.limits) {
      if (!fits(limit.match, request, false) && !fits(limit.match, request, true)) continue;
      if (!limit.except.empty() && fits(limit.except, request, false) &&
          fits(limit.except, request, true))
        continue;
      Usage& usage = usages_[key_of(limit, request)];
      const Duration wait = limit.deny ? never : wait_for(limit, usage, cost, now);
      if (wait == Duration{} && limit.count != left_out) to_charge.push_back(&usage);
      if (wait > verdict.wait && !limit.shadow) verdict = {limit.name, wait};
    }
    if (verdict.wait > Duration{}) return verdict;
    for (Usage* usage : to_charge) {
      usage->units.insert(usage->units.end(), static_cast<std::size_t>(cost), now);
    }
    return verdict;
  }

 private:
  struct Usage {
    std::vector<Duration> units;
    Duration blocked_until{};
    Duration told_to_wait_until{};
  };

  static std::optional<std::string> value_of(const Texts& request, const std::string& name,
                                             bool resolves_dots) {
    if (!request.contains(name)) return std::nullopt;
    return name == "path" ? naive_path(request.at(name), resolves_dots) : request.at(name);
  }

  static bool fits(const PolicyMatch& match, const Texts& request, bool resolves_dots) {
    return std::ranges::all_of(match, [&](const auto& condition) {
      const std::optional<std::string> value = value_of(request, condition.first, resolves_dots);
      return value && std::ranges::any_of(condition.second, [&](const std::string& pattern) {
               return naive_fits(pattern, *value);
             });
    });
  }

  [[nodiscard]] Cost cost_of(const Texts& request) const {
    Cost dearest = 0;
    for (const PolicyCost& cost : config.costs) {
      const bool as_written = fits(cost.match, request, false);
      const bool resolved = fits(cost.match, request, true);
      if (as_written || resolved) dearest = std::max(dearest, cost.cost);
      if (as_written && resolved) return dearest;
    }
    return std::max<Cost>(dearest, 1);
  }

  static std::vector<std::string> key_of(const PolicyLimit& limit, const Texts& request) {
    std::vector<std::string> key{limit.name};
    for (const std::string& name : limit.per) {
      key.push_back(value_of(request, name, true).value_or(""));
    }
    return key;
  }

  static Duration wait_for(const PolicyLimit& limit, Usage& usage, Cost cost, Duration now) {
    const Duration window = limit.rate->window();
    std::erase_if(usage.units, [&](Duration time) { return time + window <= now; });
    const Cost excess = static_cast<Cost>(usage.units.size()) + cost - limit.rate->capacity();
    Duration wait{};
    if (excess > 0) wait = usage.units[static_cast<std::size_t>(excess - 1)] + window - now;
    if (excess > 0 && usage.told_to_wait_until <= now && limit.block_for.get() > Duration{}) {
      usage.blocked_until = now + limit.block_for.get();
      usage.told_to_wait_until = std::max(usage.blocked_until, now + wait);
    }
    return std::max(wait, usage.blocked_until - now);
  }

  std::map<std::vector<std::string>, Usage> usages_;
};

class RandomPolicies {
 public:
  /// A limit's window, key and block follow from its name, so that the model need not carry usage
  /// over.
  PolicyConfig policy() {
    const std::vector<std::vector<std::string>> keys{{}, {"user"}, {"path"}, {"user", "plan"}};
    PolicyConfig config{.exempt = {{{"path", {pattern()}}, {"plan", {"pro"}}}},
                        .costs = {{{{"path", {pattern()}}, {"user", {"a"}}}, 3}, {match(), 2}}};
    for (std::size_t index = 0; index < 8; ++index) {
      PolicyLimit limit{.name = "limit-" + std::to_string(index),
                        .match = match(),
                        .except = below(3) == 0 ? PolicyMatch{{"user", {"a"}}} : PolicyMatch{},
                        .per = keys[index % keys.size()],
                        .rate = SlidingLog{Rate{3 + below(8), (10 + index) * 1min}},
                        .shadow = below(5) == 0,
                        .count = static_cast<Counted>(index % 3),
                        .block_for = index % 5 < 3 ? 5min : 0min};
      config.limits.push_back(std::move(limit));
    }
    config.limits.push_back(
        {.name = "ban", .match = {{"user", {"c"}}, {"path", {pattern()}}}, .deny = true});
    std::shuffle(config.limits.begin(), config.limits.end(), random_);
    return config;
  }

  Texts request() {
    Texts texts;
    if (below(9) != 0) texts["user"] = one_of({"a", "b", "c"});
    if (below(4) != 0) texts["plan"] = one_of({"free", "pro"});
    for (std::size_t left = below(4); left > 0; --left) {
      texts["path"] += one_of({"/a", "/b", "/a", "/..", "/a.css"});
    }
    if (texts.contains("path") && texts["path"].ends_with("..")) texts["path"] += "/b";
    return texts;
  }

  std::size_t below(std::size_t end) { return random_() % end; }

 private:
  std::string one_of(const std::vector<std::string>& texts) { return texts[below(texts.size())]; }
  std::string pattern() { return one_of({"/a", "/a/*", "/b*", "*.css", "/*/b", "*/a/*", "/"}); }

  PolicyMatch match() {
    PolicyMatch match;
    if (below(2) == 0) match["path"] = {pattern(), pattern()};
    if (below(3) == 0) match["plan"] = {one_of({"free", "pro", "*"})};
    return match;
  }

  std::mt19937 random_{7};
};

TEST_P(InEachStore, RandomPoliciesAndReloadsAgreeWithANaiveModel) {
  RandomPolicies random;
  NaivePolicy model;
  start({});
  ::testing::internal::CaptureStderr();
  std::map<std::string, int> seen;
  for (int step = 0; step < 4000; ++step) {
    if (step % 100 == 0) reload(model.config = random.policy());
    clock_.advance(random.below(40) * 1s);
    const Texts texts = random.request();
    Attributes request;
    for (const auto& [name, value] : texts) {
      request.set(name, value);
    }
    const auto outcome = static_cast<RequestOutcome>(random.below(2));
    const NaivePolicy::Verdict expected = model.check(texts, options_.now(), outcome);
    Admission admission = policy_->check(request);
    ASSERT_EQ(verdict_of(admission), expected.name) << "step " << step;
    ASSERT_EQ(admission.decision().retry_after, expected.wait) << "step " << step;
    admission.settle(outcome);
    ++seen[expected.name];
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "") << "a reload is no clash";
  EXPECT_EQ(seen.size(), 11U) << "every limit has denied, and some were admitted or exempt";
  EXPECT_GT(seen["admitted"], 500);
}

}  // namespace
}  // namespace sluice::testing
