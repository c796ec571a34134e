#include "pick/policy/policy_report.hpp"

#include <fmt/format.h>

#include "pick/text/strings.hpp"

namespace sluice::pick {

std::string HurtClient::name() const {
  return key.empty() ? "all without a key" : excerpt(key);
}

std::string headline(const PolicyReport& report) {
  const Traffic& traffic = report.traffic;
  std::string text = fmt::format("{} denies {}", report.file,
                                 share_text(report.denied, std::ssize(traffic.events), "request"));
  if (report.denied == 0 || traffic.keys.size() == 1) return text;
  return fmt::format("{}, from {} of the {}", text, grouped(report.clients_denied),
                     counted(std::ssize(traffic.keys), "client"));
}

std::string totals(const PolicyReport& report) {
  return fmt::format("It admits {} and exempts {}.", grouped(report.admitted),
                     grouped(report.exempt));
}

std::vector<std::vector<std::string>> rows_of_limits(const PolicyReport& report) {
  std::vector<std::vector<std::string>> rows{
      {"limit", "matched", "denied", "clients hurt", "rule"}};
  for (const LimitReport& limit : report.limits) {
    const auto if_known = [&](std::int64_t count) {
      return limit.is_replayed ? grouped(count) : "n/a";
    };
    rows.push_back({limit.name, grouped(limit.matched), if_known(limit.denied),
                    if_known(limit.clients_denied), limit.rule});
  }
  return rows;
}

std::vector<std::string> all_notes(const PolicyReport& report) {
  std::vector<std::string> notes = report.notes;
  for (const LimitReport& limit : report.limits) {
    if (limit.notes.empty()) continue;
    notes.push_back(fmt::format("{}: {}", limit.name, fmt::join(limit.notes, " ")));
  }
  return notes;
}

}  // namespace sluice::pick
