#pragma once

#include <string>
#include <string_view>

#include <sluice/http/framework.hpp>

namespace sluice::detail {

/// Whether an adapter gives the lines of a header one by one.
template <class F>
concept KeepsLinesApart = requires(const typename F::Request& request, const std::string& name) {
  F::for_each_line(request, name, [](std::string_view) {});
};

/// The lines of one request's headers, as `ClientResolver` reads them.
template <class F>
struct HeaderLines {
  /// Calls `visit(line, whether the lines are in order)`.
  template <class Visit>
  void operator()(const std::string& name, Visit visit) const {
    bool is_ordered = true;
    if constexpr (requires { F::are_lines_in_order(request, stage); }) {
      is_ordered = F::are_lines_in_order(request, stage);
    }
    if constexpr (KeepsLinesApart<F>) {
      F::for_each_line(request, name, [&](std::string_view line) { visit(line, is_ordered); });
    } else {
      visit(F::request_field(request, name), is_ordered);
    }
  }

  const typename F::Request& request;
  http::RequestStage stage;
};

/// The `request_field` of an adapter that `KeepsLinesApart`. It is empty if there are several lines
/// and their order is in doubt, since a proxy's line then cannot be told from a client's.
template <KeepsLinesApart F>
std::string joined_lines(const HeaderLines<F>& lines, std::string_view name) {
  std::string joined;
  int count = 0;
  bool is_in_doubt = false;
  lines(std::string{name}, [&](std::string_view line, bool is_ordered) {
    joined.append(count++ == 0 ? "" : ",").append(line);
    is_in_doubt = count > 1 && !is_ordered;
  });
  return is_in_doubt ? std::string{} : joined;
}

}  // namespace sluice::detail
