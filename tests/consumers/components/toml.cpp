// A user's program, whose policy needs a time zone.

#include <sluice/policy/toml.hpp>

#include <cstdlib>

int main() {
  sluice::Policy policy{sluice::parse_policy(R"(
[[limit]]
name = "monthly"
rate = "1/month"
calendar = "Europe/Berlin"
)",
                                             "policy.toml")};
  const sluice::Admission first = policy.check({{"path", "/"}});
  return first && first.decision().remaining == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
