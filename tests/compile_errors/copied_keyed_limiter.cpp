// Expected advice: use a reference or a std::unique_ptr

#include <sluice/sluice.hpp>

void copied_keyed_limiter(sluice::KeyedLimiter<int>& limiter) {
#ifdef MISTAKE
  const auto other = limiter;
#else
  const auto& other = limiter;
#endif
  static_cast<void>(other.rule());
}
