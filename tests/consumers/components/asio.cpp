// A user's program, which waits on a real timer.

#include <sluice/asio.hpp>
#include <sluice/rate_limiter.hpp>

#include <chrono>
#include <cstdlib>

#include <boost/asio/io_context.hpp>

int main() {
  boost::asio::io_context context;
  sluice::RateLimiter limiter{sluice::Rate{1, std::chrono::milliseconds{10}}};
  sluice::Throttle throttle{limiter};
  sluice::AsyncThrottle waits{context.get_executor(), throttle};
  int admitted = 0;
  for (int call = 0; call < 3; ++call) {
    waits.async_acquire([&](sluice::Decision decision) { admitted += decision ? 1 : 0; });
  }
  context.run();
  return admitted == 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
