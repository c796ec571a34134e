#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <sluice/detail/base/refuse.hpp>
#include <sluice/detail/store/table/key_hash.hpp>
#include <sluice/redis/detail/exchange.hpp>
#include <sluice/redis/detail/lua/script.hpp>
#include <sluice/redis/detail/wire.hpp>
#include <sluice/redis/redis_limiter_options.hpp>
#include <sluice/redis/script_runner.hpp>

namespace sluice::detail {

/// Puts questions to the script. Where there is no answer, the error has been reported.
template <class A, class Client>
class RemoteStore {
 public:
  RemoteStore(Client client, const RedisLimiterOptions<A>& options)
      : client_{std::move(client)}, options_{options} {
    if (options.prefix.find_first_of("{}") != std::string::npos) {
      refuse("the prefix \"" + options.prefix +
             "\" holds a brace, which would pick the cluster slot");
    }
    Range<Duration>{"expiry_margin", Duration{}, Rate::max_window}.require(
        options.expiry_margin.get());
  }

  [[nodiscard]] const RedisLimiterOptions<A>& options() const noexcept { return options_; }

  std::optional<Answer<A>> ask(const Question<A>& question) {
    return read(question, client_.run(script_, question.encode(envelope())));
  }

  /// For a question whose answer is only that it was carried out.
  bool tell(const Question<A>& question) {
    return succeeded(client_.run(script_, question.encode(envelope())));
  }

  std::vector<std::optional<Answer<A>>> ask_each(std::span<const Question<A>> questions) {
    std::vector<std::optional<Answer<A>>> answers;
    if (questions.empty()) return answers;
    answers.reserve(questions.size());
    if constexpr (BatchScriptRunner<Client>) {
      std::vector<ScriptCall> calls;
      calls.reserve(questions.size());
      for (const Question<A>& question : questions) {
        calls.push_back(question.encode(envelope()));
      }
      std::vector<ScriptReply> replies = client_.run_batch(script_, calls);
      replies.resize(questions.size());
      for (std::size_t index = 0; index < questions.size(); ++index) {
        answers.push_back(read(questions[index], std::move(replies[index])));
      }
    } else {
      for (const Question<A>& question : questions) {
        answers.push_back(ask(question));
      }
    }
    return answers;
  }

 private:
  Envelope envelope() {
    // Relaxed: the number only has to differ from call to call.
    const std::uint64_t birth = scramble_(calls_.fetch_add(1, std::memory_order_relaxed)) >> 12;
    return {options_.prefix, options_.now ? std::optional{options_.now()} : std::nullopt,
            std::chrono::ceil<std::chrono::milliseconds>(options_.expiry_margin.get()),
            static_cast<std::int64_t>(birth)};
  }

  bool succeeded(ScriptReply reply) const {
    if (!reply.error) return true;
    const std::string& message = reply.error->message;
    if (reply.error->kind == RedisError::Kind::refused &&
        (message.find("SLUICE") != std::string::npos ||
         message.find("WRONGTYPE") != std::string::npos)) {
      reply.error->kind = RedisError::Kind::unreadable;
    }
    if (options_.on_error) options_.on_error(*reply.error);
    return false;
  }

  std::optional<Answer<A>> read(const Question<A>& question, ScriptReply reply) const {
    if (!reply.error && reply.bytes.size() == Answer<A>::size) {
      return Answer<A>{question, reply.bytes};
    }
    if (!reply.error) reply.error = {RedisError::Kind::no_reply, "the reply is not the script's"};
    succeeded(std::move(reply));
    return std::nullopt;
  }

  Client client_;
  RedisLimiterOptions<A> options_;
  RedisScript script_{lua::script()};
  KeyHasher<SeededHash> scramble_{{}};
  std::atomic<std::uint64_t> calls_{0};
};

}  // namespace sluice::detail
