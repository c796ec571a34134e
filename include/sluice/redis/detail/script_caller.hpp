#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <sluice/base/call_back.hpp>
#include <sluice/base/refuse.hpp>
#include <sluice/base/scope_exit.hpp>
#include <sluice/keyed/detail/key_hash.hpp>
#include <sluice/redis/detail/calls_in_flight.hpp>
#include <sluice/redis/detail/lua/script.hpp>
#include <sluice/redis/detail/script_request.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice::detail {

/// What a policy adds to the way in which a limiter stores its keys.
struct KeyStyle {
  /// These two are as in `ScriptContext`.
  bool is_secret = false;
  std::atomic<bool> has_plain_name{false};
  /// What the keys stand for. A state that was written under another scope does not count.
  std::optional<std::uint16_t> scope{};
};

/// Sends requests to the script through a client, and reads the replies.
template <class A, class Client>
class ScriptCaller {
  using Request = ScriptRequest<A>;

 public:
  /// The script's answer, or else why there is none.
  struct Result {
    ScriptAnswer<limit_count<A>> answer{};
    std::optional<RedisError> error{};
  };

  ScriptCaller(Client client, const RedisLimiterOptions<A>& options)
      : options_{options}, client_{std::move(client)} {
    if (options.prefix == no_prefix) {
      refuse(
          R"(a RedisLimiter needs a prefix of its own, as in {.prefix = "api"}. To keep the counts )"
          R"(of a release before 2.0 that had none, write {.prefix = "sluice"})");
    }
    if (options.prefix.find_first_of("{}") != std::string::npos) {
      refuse("the prefix \"" + options.prefix +
             "\" holds a brace, which would pick the cluster slot");
    }
    Range<Duration>{"expiry_margin", Duration{}, Rate::max_window}.require(
        options.expiry_margin.get());
  }

  /// Once a limiter has had two algorithms, a key under another is taken for its own, and not for
  /// that of a limit with the same prefix. A policy's always is, since its prefix has its name.
  void note_rules(const A& one, const A& other) {
    if (takes_over() || wire::algorithms_of(one) == wire::algorithms_of(other)) return;
    has_had_two_algorithms_.store(true, std::memory_order_relaxed);
  }

  [[nodiscard]] KeyStyle& style() noexcept { return style_; }
  [[nodiscard]] ScriptCall encode(const Request& request) { return request.encode(context()); }

  Result call(const Request& request) {
    return read(request, client_.run(script_, encode(request)));
  }

  /// Pipelined, if the client can do that.
  std::vector<Result> call_each(std::span<const Request> requests) {
    std::vector<Result> results;
    results.reserve(requests.size());
    if constexpr (BatchScriptRunner<Client>) {
      if (requests.empty()) return results;
      std::vector<ScriptCall> calls;
      calls.reserve(requests.size());
      for (const Request& request : requests) {
        calls.push_back(encode(request));
      }
      std::vector<ScriptReply> replies = client_.run_batch(script_, calls);
      replies.resize(requests.size());
      for (std::size_t index = 0; index < requests.size(); ++index) {
        results.push_back(read(requests[index], std::move(replies[index])));
      }
    } else {
      for (const Request& request : requests) {
        results.push_back(call(request));
      }
    }
    return results;
  }

  /// `done` gets the `Result`. The request's key is not needed once this has returned.
  template <class Done>
  void call_async(const Request& request, Done done) {
    ScriptCall call = encode(request);
    // If the client throws, the flight ends as this is destroyed.
    struct Pending {
      Pending(Done given, CallsInFlight& calls) : done{std::move(given)}, flight{calls} {}

      std::optional<Done> done;
      CallsInFlight::Flight flight;
    };
    const auto pending = std::make_shared<Pending>(std::move(done), in_flight_);
    client_.run_async(script_, std::move(call), [pending, request](ScriptReply reply) {
      call_back([pending, result = read(request, std::move(reply))] {
        // What `done` holds may need the limiter in order to be dropped, as a permit does.
        const ScopeExit land{[&] { pending->flight.end_after([&] { pending->done.reset(); }); }};
        (*pending->done)(result);
      });
    });
  }

  /// Returns once the `done` of every `call_async` has returned and been destroyed.
  void wait_for_calls() { in_flight_.wait_for_all(); }

  static Result read(const Request& request, ScriptReply reply) {
    if (!reply.error) {
      if (request.command == ScriptCommand::reset) return {};
      if (const auto answer = request.decode(reply.bytes)) return {*answer};
      reply.error = {RedisError::Kind::no_reply, "the reply is not the script's"};
    }
    const std::string& message = reply.error->message;
    if (reply.error->kind == RedisError::Kind::refused &&
        (message.find("SLUICE") != std::string::npos ||
         message.find("WRONGTYPE") != std::string::npos)) {
      reply.error->kind = RedisError::Kind::unreadable;
    }
    return {{}, std::move(reply.error)};
  }

 private:
  [[nodiscard]] bool takes_over() const noexcept {
    return style_.scope || has_had_two_algorithms_.load(std::memory_order_relaxed);
  }

  ScriptContext context() {
    // Relaxed: the number only has to differ from call to call. The time sets apart the processes
    // that were forked from one, since they count on from the same number with the same seed.
    const auto time = std::chrono::steady_clock::now().time_since_epoch();
    const std::uint64_t random =
        scramble_(scramble_(calls_.fetch_add(1, std::memory_order_relaxed)) +
                  static_cast<std::uint64_t>(time.count()));
    // Lua holds 53 bits exactly. The highest of them says that the generation has a scope.
    const std::uint64_t generation =
        style_.scope ? std::uint64_t{1} << 52 | std::uint64_t{*style_.scope} << 32 | random >> 32
                     : random >> 12;
    return {options_.prefix,
            options_.now ? std::optional{options_.now()} : std::nullopt,
            std::chrono::ceil<std::chrono::milliseconds>(options_.expiry_margin.get()),
            static_cast<std::int64_t>(generation),
            style_.is_secret,
            style_.has_plain_name.load(std::memory_order_relaxed),
            takes_over()};
  }

  RedisLimiterOptions<A> options_;
  const RedisScript& script_ = lua::shared_script();
  KeyStyle style_;
  std::atomic<bool> has_had_two_algorithms_{false};
  KeyHasher<SeededHash> scramble_{{}};
  std::atomic<std::uint64_t> calls_{0};
  CallsInFlight in_flight_;
  Client client_;
};

}  // namespace sluice::detail
