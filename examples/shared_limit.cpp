// One limit across processes: two instances of a service share a user's quota through Redis.
//
//   shared_limit redis://HOST:PORT

#include <sluice/redis.hpp>
#include <sluice/sluice.hpp>

#include <chrono>
#include <cstdlib>
#include <exception>
#include <iostream>
#include <string_view>

using namespace std::chrono_literals;

namespace {

using UserLimiter = sluice::RedisLimiter<sluice::SlidingLog>;

/// What each instance of the service builds when it starts.
UserLimiter start_instance(std::string_view url) {
  return {
      sluice::RedisClient{url},
      sluice::SlidingLog{sluice::Rate{4, 1min}},
      {.prefix = "sluice-example",
       // While Redis is away, each of the two instances admits its half.
       .when_unavailable = sluice::WhenUnavailable::local,
       .local = sluice::SlidingLog{sluice::Rate{2, 1min}},
       .on_error = [](const sluice::RedisError& error) { std::cerr << error.message << '\n'; }}};
}

bool admits_four_in_all(std::string_view url) {
  UserLimiter first = start_instance(url);
  UserLimiter second = start_instance(url);
  if (!first.reset("user-1")) return false;  // An earlier run may still count.

  int admitted = 0;
  for (int request = 0; request < 6; ++request) {
    UserLimiter& instance = request % 3 == 0 ? first : second;
    const sluice::Decision decision = instance.try_acquire("user-1");
    std::cout << "instance " << (&instance == &first ? 1 : 2) << ": "
              << sluice::to_string(decision.reason) << ", " << decision.remaining << " left\n";
    if (decision.reason == sluice::Reason::admitted) ++admitted;
  }
  return admitted == 4;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: shared_limit redis://HOST:PORT\n";
    return EXIT_FAILURE;
  }
  try {
    return admits_four_in_all(argv[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
  } catch (const std::exception& error) {  // a URL that cannot be read
    std::cerr << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
