// Expected error: deleted

#include <sluice/httplib.hpp>
#include <sluice/sluice.hpp>

using OnHttplib =
    sluice::http::Middleware<sluice::http::Httplib, sluice::KeyedLimiter<std::string>>;

void dropped_admission(const OnHttplib& limit, const httplib::Request& request,
                       httplib::Response& response) {
#ifdef MISTAKE
  if (limit.admit(request, response)) response.status = 204;
#else
  if (const auto admission = limit.admit(request, response)) response.status = 204;
#endif
}
