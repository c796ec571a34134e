// A user's program, whose Redis is not there.

#include <sluice/redis.hpp>

#include <chrono>
#include <cstdlib>
#include <filesystem>

int main() {
  const sluice::RedisClient client{"unix://" + std::filesystem::absolute("absent").string()};
  sluice::RedisLimiter limiter{
      client, sluice::Rate{1, std::chrono::seconds{1}}, {.prefix = "consumer"}};
  const sluice::Decision decision = limiter.try_acquire("key");
  const bool is_let_through = decision && decision.reason == sluice::Reason::store_unavailable;
  return is_let_through ? EXIT_SUCCESS : EXIT_FAILURE;
}
