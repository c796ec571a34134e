// A user's program, which tells whose hiredis and Boost it was built with.

#include <sluice/redis/redis_client.hpp>

#include <cstdlib>

int main() {
  const sluice::RedisClient client{"unix:///absent"};
#if defined(USERS_HIREDIS) && defined(USERS_ASIO) && defined(USERS_BEAST)
  return EXIT_SUCCESS;
#else
  return EXIT_FAILURE;
#endif
}
