// Compares KeyedLimiter with two maps of folly's buckets. Arguments: the numbers of keys to try.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "key_tables.hpp"
#include "key_traffic.hpp"
#include "subject.hpp"
#include "timing.hpp"

namespace sluice::bench {
namespace {

using namespace std::chrono_literals;

constexpr int repetitions = 15;
constexpr auto run_length = 20ms;

std::size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

/// Grows a table to its size, and prints its memory and its slowest call on the way.
template <class Table, class K>
std::shared_ptr<Table> grown(const char* name, std::size_t keys) {
  const std::size_t heap_before = heap_in_use();
  auto table = std::make_shared<Table>(keys);
  Stopwatch::duration slowest{};
  for (std::size_t client = 0; client < keys; ++client) {
    const K key{client};
    const Stopwatch::time_point before = Stopwatch::now();
    if (!table->allow_n(key.view(), first_charge)) throw std::logic_error{"a new key was denied"};
    slowest = std::max(slowest, Stopwatch::now() - before);
  }
  std::printf("  %-12s %6.1f bytes a key, slowest call while growing %9.3f ms\n", name,
              static_cast<double>(heap_in_use() - heap_before) / static_cast<double>(keys),
              nanoseconds(slowest) / 1e6);
  return table;
}

/// Each thread goes through a traffic by itself: all through the one given, from different places,
/// or each through its own.
template <class Table, class K>
Subject replaying(const std::shared_ptr<Table>& table, std::span<const std::vector<K>> traffics) {
  struct alignas(128) Place {
    std::size_t call = 0;
  };
  return [table, traffics, places = std::make_shared<std::array<Place, 2>>()](std::int64_t times) {
    const std::vector<K>& traffic = traffics[thread_number % traffics.size()];
    const auto count = static_cast<std::size_t>(times);
    const std::size_t passed = (*places)[thread_number].call += count;
    const std::size_t first =
        (passed + thread_number * traffic.size() / 2) % (traffic.size() - count);
    std::int64_t admitted = 0;
    for (std::size_t call = first; call < first + count; ++call) {
      admitted += table->allow_n(traffic[call].view(), 1) ? 1 : 0;
    }
    return admitted;
  };
}

template <class Table, class K>
Subject replaying(const std::shared_ptr<Table>& table, const std::vector<K>& traffic) {
  return replaying(table, std::span{&traffic, 1});
}

/// The floor: a clock read, and one access to an array as large as our table.
class OneAccess {
 public:
  explicit OneAccess(std::size_t keys) : slots_(keys * 16 / 9) {}

  template <class View>
  bool allow_n(View key, Cost /*cost*/) {
    const std::uint64_t hash = std::hash<View>{}(key) >> 32;
    std::atomic<Cost>& slot = slots_[hash * slots_.size() >> 32].time;
    __builtin_prefetch(&slot, 1);
    return slot.exchange(Stopwatch::now().time_since_epoch().count()) >= 0;
  }

 private:
  struct alignas(32) Slot {
    std::atomic<Cost> time{0};
  };

  std::vector<Slot> slots_;
};

struct Contender {
  Subject subject;
  /// A flood is admitted in part.
  bool admits_all = true;
  unsigned threads = 1;
};

/// The median time a call of each, from repetitions in which they take turns.
std::vector<double> race(const std::vector<Contender>& contenders) {
  std::vector<std::array<double, repetitions>> samples(contenders.size());
  for (std::size_t repetition = 0; repetition < repetitions; ++repetition) {
    for (std::size_t index = 0; index < contenders.size(); ++index) {
      const Contender& contender = contenders[index];
      const Tally all = combined(on_threads(
          contender.threads, [&] { return count_calls(contender.subject, run_length); }));
      if (contender.admits_all && all.admitted != all.calls) {
        throw std::logic_error{"a verdict was wrong"};
      }
      samples[index][repetition] =
          nanoseconds(all.end - all.start) / static_cast<double>(all.calls);
    }
  }
  std::vector<double> medians;
  for (auto& times : samples) {
    std::ranges::sort(times);
    medians.push_back(times[repetitions / 2]);
  }
  return medians;
}

/// The memory of the default limiter at 100/min, as each key's calls add up.
template <class K>
void print_bytes_of_busy_keys(std::size_t keys) {
  const std::size_t heap_before = heap_in_use();
  KeyedLimiter<typename K::Stored> limiter{Rate{100, 1min}, {.max_keys = keys}};
  for (int calls = 1; calls <= 100; ++calls) {
    for (std::size_t client = 0; client < keys; ++client) {
      if (!limiter.allow_at(K{client}.view(), SteadyClock::time_point{calls * 500ms})) {
        throw std::logic_error{"a key was denied"};
      }
    }
    if (calls != 2 && calls != 20 && calls != 100) continue;
    std::printf("  %-12s %6.1f bytes a key with %d calls\n", "default",
                static_cast<double>(heap_in_use() - heap_before) / static_cast<double>(keys),
                calls);
  }
}

/// Two threads, each with half of the clients, against one thread with all.
template <class K, class Table, class Peer>
void compare_thread_counts(const std::shared_ptr<Table>& ours, const std::shared_ptr<Peer>& shards,
                           std::size_t keys, std::size_t calls) {
  const std::vector<K> all = key_traffic<K>(Spread::uniform, keys, calls);
  const std::array halves{key_traffic<K>(Spread::uniform, keys / 2, calls),
                          key_traffic<K>(Spread::uniform, keys / 2, calls, keys / 2)};
  const std::span<const std::vector<K>> apart{halves};
  // A table of its own, so that the one thread never finds shards that two have opened.
  const auto alone = std::make_shared<Table>(keys);
  for (std::size_t client = 0; client < keys; ++client) {
    alone->allow_n(K{client}.view(), 1);
  }
  const std::vector<double> times = race({{replaying(alone, all)},
                                          {replaying(ours, apart), true, 2},
                                          {replaying(shards, all)},
                                          {replaying(shards, apart), true, 2}});
  std::printf(
      "  two threads with different clients, x the calls of one:  default %.2f (%.1f, %.1f ns)  "
      "absl shards %.2f\n",
      times[0] / times[1], times[0], times[1], times[2] / times[3]);
}

template <class K>
void compare(const char* kind, std::size_t keys) {
  using Key = typename K::Stored;
  std::printf("%zu %s keys\n", keys, kind);
  if (keys <= 1'000'000) print_bytes_of_busy_keys<K>(keys);
  const auto by_default = grown<OursByDefault<Key>, K>("default", keys);
  const auto ours = grown<Ours<Key>, K>("bucket", keys);
  const auto one_mutex = grown<OneMutex<Key>, K>("one mutex", keys);
  const auto shards = grown<AbslShards<Key>, K>("absl shards", keys);
  const auto floor = std::make_shared<OneAccess>(keys);
  const std::size_t calls = std::max<std::size_t>(4 * keys, 1 << 16);
  const bool is_full = keys >= 1'000'000;
  const std::vector<K> flood = key_traffic<K>(Spread::flood, keys, is_full ? 1 << 23 : 0);

  for (const Spread spread : {Spread::uniform, Spread::zipf}) {
    const std::vector<K> traffic = key_traffic<K>(spread, keys, calls);
    std::vector<Contender> contenders{{replaying(ours, traffic)},
                                      {replaying(one_mutex, traffic)},
                                      {replaying(shards, traffic)},
                                      {replaying(floor, traffic)},
                                      {replaying(by_default, traffic)}};
    if (is_full && spread == Spread::uniform)
      contenders.push_back({replaying(by_default, flood), false});
    for (const unsigned threads : {1U, 2U}) {
      for (Contender& contender : contenders) {
        contender.threads = threads;
      }
      const std::vector<double> times = race(contenders);
      std::printf("  %-7s %u thread(s), ns a call (x absl shards):",
                  spread == Spread::zipf ? "zipf" : "uniform", threads);
      const auto print = [&](const char* name, std::size_t index) {
        std::printf("  %s %.1f (%.2f)", name, times[index], times[index] / times[2]);
      };
      print("default", 4);
      print("bucket", 0);
      print("one mutex", 1);
      print("floor", 3);
      if (times.size() > 5) print("flood", 5);
      std::printf("\n");
    }
  }
  if (keys <= 10'000) compare_thread_counts<K>(by_default, shards, keys, calls);
}

/// Each key calls at 98% of `limit` a minute, by the caller's own time, so its history is full and
/// its oldest entries keep expiring.
template <class A>
Subject busy_keys(Cost limit, const std::vector<StringKey>& keys) {
  auto limiter = std::make_shared<KeyedLimiter<std::string, A>>(Rate{limit, 1min});
  const Duration step = Duration{1min} / limit / std::ssize(keys) * 102 / 100;
  Subject subject = [limiter, &keys, step, now = SteadyClock::time_point{},
                     next = std::size_t{0}](std::int64_t times) mutable {
    std::int64_t admitted = 0;
    for (; times > 0; --times) {
      admitted += limiter->allow_at(keys[next].view(), now += step) ? 1 : 0;
      if (++next == keys.size()) next = 0;
    }
    return admitted;
  };
  subject(2 * limit * std::ssize(keys));
  std::printf(" %6zu", limiter->state_bytes() / keys.size());
  return subject;
}

void compare_busy_keys(std::size_t count) {
  std::vector<StringKey> keys;
  while (keys.size() < count) {
    keys.emplace_back(keys.size());
  }
  std::printf("%zu busy string keys: sliding window, ring, bucket\n", count);
  for (const Cost limit : {10, 100, 10'000}) {
    std::printf("  at %5d/min, bytes a key", static_cast<int>(limit));
    const std::vector<double> times = race({{busy_keys<SlidingWindow>(limit, keys)},
                                            {busy_keys<RingWindow>(limit, keys)},
                                            {busy_keys<TokenBucket>(limit, keys)}});
    std::printf(", ns a call %6.1f %6.1f %6.1f\n", times[0], times[1], times[2]);
  }
}

}  // namespace
}  // namespace sluice::bench

int main(int argc, char** argv) {
  std::vector<std::string> sizes{argv + 1, argv + argc};
  if (sizes.empty()) sizes = {"1000", "100000", "1000000", "10000000"};
  try {
    for (const std::string& size : sizes) {
      sluice::bench::compare<sluice::bench::IntegerKey>("integer", std::stoul(size));
      sluice::bench::compare<sluice::bench::StringKey>("string", std::stoul(size));
    }
    sluice::bench::compare_busy_keys(std::min<std::size_t>(std::stoul(sizes.front()), 1000));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "sluice-bench-keys: %s\n", error.what());
    return 1;
  }
}
