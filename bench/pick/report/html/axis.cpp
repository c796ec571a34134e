#include "pick/report/html/axis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace sluice::pick::html {
namespace {

/// 1, 2 or 5 times a power of ten, that cuts the length into six parts at most.
double round_step(double length) {
  const double least = length / 6;
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double multiple : {1, 2, 5}) {
    if (multiple * power >= least) return multiple * power;
  }
  return 10 * power;
}

Axis stepped_axis(std::string label, double low, double high, double step) {
  Axis axis{std::move(label), low, high};
  for (auto tick = std::lround(std::ceil(low / step));
       static_cast<double>(tick) <= high / step + 1e-9; ++tick) {
    axis.ticks.push_back(static_cast<double>(tick) * step);
  }
  return axis;
}

}  // namespace

double Axis::fraction(double value) const {
  return logarithmic ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
}

Axis span_axis(std::string label, double low, double high) {
  return stepped_axis(std::move(label), low, high, round_step(high - low));
}

Axis amount_axis(std::string label, double most, double least_step) {
  const double length = most > 0 ? most : 1;
  const double step = std::max(round_step(length), least_step);
  return stepped_axis(std::move(label), 0, std::ceil(length / step) * step, step);
}

Axis ratio_axis(std::string label, std::vector<double> ticks) {
  constexpr double margin = 1.15;
  const double low = ticks.front() / margin;
  const double high = ticks.back() * margin;
  return {std::move(label), low, high, std::move(ticks), true};
}

std::string compact(double number) {
  for (const char* const prefix : {"", "k", "M", "G", "T"}) {
    if (std::abs(number) < 999.5) return fmt::format("{:.3g}{}", number, prefix);
    number /= 1000;
  }
  return fmt::format("{:.3g}P", number);
}

}  // namespace sluice::pick::html
