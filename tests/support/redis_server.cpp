#include "support/redis_server.hpp"

#include <hiredis/hiredis.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <utility>

namespace sluice::testing {
namespace {

std::string server_program() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no test changes the environment.
  const char* const chosen = std::getenv("SLUICE_REDIS_SERVER");
  return chosen != nullptr ? chosen : SLUICE_REDIS_SERVER;
}

RawReply copy_of(const redisReply& reply) {
  RawReply copy;
  copy.is_error = reply.type == REDIS_REPLY_ERROR;
  copy.is_nil = reply.type == REDIS_REPLY_NIL;
  copy.integer = reply.integer;
  if (reply.str != nullptr) copy.text.assign(reply.str, reply.len);
  if (reply.type == REDIS_REPLY_INTEGER) copy.text = std::to_string(reply.integer);
  for (std::size_t index = 0; index < reply.elements; ++index) {
    copy.elements.push_back(copy_of(*reply.element[index]));
  }
  return copy;
}

}  // namespace

RedisServer::RedisServer(std::vector<std::string> settings, std::string port_setting)
    : settings_{std::move(settings)}, port_setting_{std::move(port_setting)} {
  // Another process may take the port before the server does.
  for (int attempt = 0; attempt < 5; ++attempt) {
    port_ = free_port();
    if (start()) return;
  }
  throw std::runtime_error{server_program() + " did not start: " + process_->output()};
}

RawReply RedisServer::command(const std::vector<std::string>& words) const {
  const timeval patience{20, 0};
  const std::unique_ptr<redisContext, decltype(&redisFree)> context{
      redisConnectUnixWithTimeout(socket_path().c_str(), patience), redisFree};
  if (context->err != 0) throw std::runtime_error{context->errstr};
  redisSetTimeout(context.get(), patience);

  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const std::string& word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<void, decltype(&freeReplyObject)> reply{
      redisCommandArgv(context.get(), static_cast<int>(words.size()), starts.data(), sizes.data()),
      freeReplyObject};
  if (!reply) throw std::runtime_error{context->errstr};
  return copy_of(*static_cast<const redisReply*>(reply.get()));
}

std::int64_t RedisServer::statistic(std::string_view name) const {
  const RawReply info = command({"INFO", "everything"});
  if (info.is_error) throw std::runtime_error{info.text};
  const std::size_t place = info.text.find(std::string{"\n"}.append(name));
  return place == std::string::npos ? 0 : std::stoll(info.text.substr(place + 1 + name.size()));
}

void RedisServer::restart() {
  if (!start()) throw std::runtime_error{"the server did not restart: " + process_->output()};
}

void RedisServer::freeze() {
  process_->signal(SIGSTOP);
}

void RedisServer::thaw() {
  process_->signal(SIGCONT);
}

bool RedisServer::start() {
  std::vector<std::string> words{server_program(), "--bind", "127.0.0.1", "--save", ""};
  words.insert(words.end(), {"--port", "0", port_setting_, std::to_string(port_)});
  words.insert(words.end(), {"--dir", folder_.path(), "--unixsocket", socket_path()});
  words.insert(words.end(), settings_.begin(), settings_.end());
  const bool is_sentinel = !settings_.empty() && settings_.back() == "--sentinel";
  if (is_sentinel) {
    // A Sentinel keeps its state in a file, which must exist and be named first.
    const std::string file = folder_.path() / "sentinel.conf";
    std::ofstream{file, std::ios::app}.flush();
    words.insert(words.begin() + 1, file);
  }
  process_.emplace(std::move(words), folder_.path() / "log");
  // The log, unlike the port, cannot be another server's.
  const auto is_ready = [&] {
    return process_->output().find(is_sentinel ? "Sentinel ID is" : "eady to accept") !=
           std::string::npos;
  };
  eventually([&] { return is_ready() || !process_->is_running(); });
  return is_ready();
}

}  // namespace sluice::testing
