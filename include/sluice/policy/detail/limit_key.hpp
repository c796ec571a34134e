#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/base/key_digest.hpp>
#include <sluice/policy/detail/attribute_names.hpp>
#include <sluice/policy/detail/request_values.hpp>

// The names under which a policy's counts are stored. Files and Redis outlive a release, so a
// change here would forget what they hold.
namespace sluice::detail {

inline constexpr std::size_t longest_plain_key = 64;
inline constexpr std::string_view hex_digits = "0123456789abcdef";

/// Keeps a long key's start, for people, and a digest of the whole. That is one byte longer than
/// any plain key, so it equals none. Every process must agree on it, so the digest has no secret.
inline void shorten_key(std::string& key) {
  const DigestText digest = to_hex(SipHash::of({}, key));
  key.resize(longest_plain_key / 2);
  key.append("#").append(digest.data(), digest.size());
}

/// The values of `per`, joined by `|`. One that is missing counts as empty.
inline void write_key(std::string& key, const RequestValues& request,
                      const std::vector<AttributeId>& per) {
  if (per.size() == 1 && request[per[0]]) key.append(*request[per[0]]);
  for (std::size_t index = 0; per.size() > 1 && index < per.size(); ++index) {
    if (index > 0) key.push_back('|');
    for (const char letter : request[per[index]].value_or("")) {
      if (letter == '|' || letter == '\\') key.push_back('\\');
      key.push_back(letter);
    }
  }
  if (key.size() > longest_plain_key) shorten_key(key);
}

/// A limit's name as a part of a file's name or a Redis key: percent-encoded, but for letters,
/// digits, `-` and `_`.
inline std::string stored_name(std::string_view name) {
  std::string result;
  for (const char letter : name) {
    const char small = lower_case_of(letter);
    if ((small >= 'a' && small <= 'z') || (small >= '0' && small <= '9') || small == '-' ||
        small == '_') {
      result.push_back(letter);
    } else {
      const auto byte = static_cast<unsigned char>(letter);
      result.append({'%', hex_digits[byte / 16U], hex_digits[byte % 16U]});
    }
  }
  return result;
}

}  // namespace sluice::detail
