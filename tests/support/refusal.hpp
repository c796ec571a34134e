#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <stdexcept>
#include <string_view>

namespace sluice::testing {

/// Succeeds if the message has every one of the parts.
inline ::testing::AssertionResult mentions(std::string_view message,
                                           std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (message.find(part) == std::string_view::npos) {
      return ::testing::AssertionFailure() << "'" << part << "' is not in: " << message;
    }
  }
  return ::testing::AssertionSuccess();
}

/// Succeeds if building throws std::invalid_argument with every one of the parts in its message.
template <class Build>
::testing::AssertionResult is_refused(Build build, std::initializer_list<std::string_view> parts) {
  try {
    static_cast<void>(build());
  } catch (const std::invalid_argument& error) {
    return mentions(error.what(), parts);
  }
  return ::testing::AssertionFailure() << "it was accepted";
}

}  // namespace sluice::testing
