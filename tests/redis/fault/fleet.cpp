#include "redis/fault/fleet.hpp"

#include <gtest/gtest.h>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <new>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include <sluice/redis.hpp>

#include "support/process.hpp"

namespace sluice::testing {

/// What the test and its client processes share.
struct Fleet::Board {
  const pid_t test = ::getpid();
  std::atomic<bool> is_stopping = false;
  /// Raising it starts a contest.
  std::atomic<int> round = 0;
  std::atomic<int> contestants_done = 0;
  std::atomic<int> contest_admitted = 0;
  std::atomic<int> contest_unanswered = 0;

  std::atomic<long> calls = 0;
  std::atomic<long> unanswered = 0;
  std::atomic<int> overdue = 0;
  std::atomic<int> overcharged = 0;
  std::atomic<int> unreported = 0;
};

namespace {

using namespace std::chrono_literals;

constexpr int process_count = 3;
constexpr int threads_each = 3;
constexpr Cost limit = 20;
/// The default timeout, and an allowance for a loaded machine. The longest freeze is longer.
constexpr auto longest_call = 500ms + 1s;

/// The limiter reports an error on the thread of its call.
thread_local std::optional<RedisError> reported;

class Contestant {
 public:
  Contestant(RedisLimiter<SlidingLog>& limiter, Fleet::Board& board, std::string name)
      : limiter_{limiter}, board_{board}, name_{std::move(name)} {}

  void run() {
    for (int round = 0; !board_.is_stopping && ::getppid() == board_.test;) {
      charge_a_new_key();
      std::this_thread::sleep_for(3ms);
      if (board_.round == round) continue;
      compete(++round);
      audit();
      ++board_.contestants_done;
    }
  }

 private:
  Decision call(const std::string& key) {
    reported.reset();
    const auto start = std::chrono::steady_clock::now();
    const Decision decision = limiter_.try_acquire(key);
    ++board_.calls;
    if (std::chrono::steady_clock::now() - start > longest_call) ++board_.overdue;
    if (decision.reason == Reason::store_unavailable) {
      ++board_.unanswered;
      if (!reported) ++board_.unreported;
    }
    return decision;
  }

  /// No key is used twice, so a second charge to one can only be a call that was sent again.
  void charge_a_new_key() {
    const std::string key = name_ + ':' + std::to_string(++keys_used_);
    const Decision decision = call(key);
    if (decision.reason != Reason::store_unavailable) {
      if (decision.remaining != limit - 1) ++board_.overcharged;
    } else {
      const bool may_have_run = !reported || reported->kind == RedisError::Kind::no_reply;
      unanswered_.emplace_back(key, may_have_run ? 1 : 0);
    }
  }

  void compete(int round) {
    for (int attempt = 0; attempt < 10; ++attempt) {
      const Decision decision = call("contest:" + std::to_string(round));
      if (decision.reason == Reason::admitted) ++board_.contest_admitted;
      if (decision.reason != Reason::store_unavailable) continue;
      ++board_.contest_unanswered;
      if (reported) std::fprintf(stderr, "unanswered: %s\n", reported->message.c_str());
    }
  }

  /// A call that got no reply was charged once at most, and one that was not sent not at all.
  void audit() {
    for (const auto& [key, most_charged] : std::exchange(unanswered_, {})) {
      const Decision decision = call(key);
      if (decision.reason == Reason::store_unavailable) continue;
      if (decision.remaining < limit - 1 - most_charged) ++board_.overcharged;
    }
  }

  RedisLimiter<SlidingLog>& limiter_;
  Fleet::Board& board_;
  std::string name_;
  long keys_used_ = 0;
  std::vector<std::pair<std::string, Cost>> unanswered_;
};

[[noreturn]] void be_client(const RedisClient& client, Fleet::Board& board, int number) {
  RedisLimiter<SlidingLog> limiter{
      client,
      SlidingLog{Rate{limit, 1min}},
      {.prefix = "fault", .on_error = [](const RedisError& error) { reported = error; }}};
  std::vector<std::thread> threads;
  for (int thread = 0; thread < threads_each; ++thread) {
    threads.emplace_back([&, thread] {
      Contestant{limiter, board, std::to_string(number * threads_each + thread)}.run();
    });
  }
  for (std::thread& thread : threads) {
    thread.join();
  }
  ::_exit(0);
}

Fleet::Board* make_shared_board() {
  void* const memory = ::mmap(nullptr, sizeof(Fleet::Board), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc{};
  return new (memory) Fleet::Board;
}

}  // namespace

Fleet::Fleet(const std::vector<std::string>& urls) : board_{make_shared_board()} {
  const RedisClient client{urls};
  for (int number = 0; number < process_count; ++number) {
    const pid_t process = ::fork();
    if (process < 0) throw std::runtime_error{"fork failed"};
    if (process == 0) be_client(client, *board_, number);
    processes_.push_back(process);
  }
}

Fleet::~Fleet() {
  board_->is_stopping = true;
  for (const pid_t process : processes_) {
    int status = -1;
    ::waitpid(process, &status, 0);
    EXPECT_EQ(status, 0);
  }
  std::printf("%ld calls, %ld unanswered\n", board_->calls.load(), board_->unanswered.load());
  EXPECT_GT(board_->unanswered, 0) << "the faults did not reach the clients";
  ::munmap(board_, sizeof(Board));
}

void Fleet::expect_limit_to_hold() {
  ++board_->round;
  ASSERT_TRUE(eventually([&] { return board_->contestants_done == process_count * threads_each; }));
  board_->contestants_done = 0;
  EXPECT_EQ(board_->contest_unanswered.exchange(0), 0);
  EXPECT_EQ(board_->contest_admitted.exchange(0), limit);
  EXPECT_EQ(board_->overdue.exchange(0), 0) << "calls outlived their timeout";
  EXPECT_EQ(board_->overcharged.exchange(0), 0) << "calls were charged too often";
  EXPECT_EQ(board_->unreported.exchange(0), 0) << "calls were admitted unanswered, in silence";
}

}  // namespace sluice::testing
