# The upgrade steps of CHANGELOG.md that a released example or block of the manual needs.
# scripts/check-compatibility changes nothing else in them.

# A program that relies on a full table denying.
s/\{\.max_keys = ([a-z_0-9']+)\}, clock\};/{.max_keys = \1, .when_full = sluice::WhenFull::deny}, clock};/

# `skip` also takes the client's address.
s/^(bool is_health_check\(.* request)\)/\1, std::string_view)/

# An adapter reads any field.
s/ forwarded_for\(const Request& request\)/ request_field(const Request\& request, std::string_view name)/
/ request_field\(const Request/s/"X-Forwarded-For"/name/

# A policy on Redis needs its prefix.
/^store = "(redis|unix)/a prefix = "sluice"

# A policy may name an attribute, here `plan`, only if its middleware has the option `attributes`.
s/^(  const sluice::http::HttplibMiddleware limit\{policy)\};/\1, {.attributes = [](const auto\&) { return sluice::Attributes{}; }}};/
