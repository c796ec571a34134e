#pragma once

#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sluice/base/key_digest.hpp>
#include <sluice/keyed/detail/key_hash.hpp>

// A client that chooses its key must not choose how much memory that takes. So a long text becomes
// its start, and a digest of the whole under a secret. The result is no long text itself, so a key
// that `for_each` has shown can be passed back.
namespace sluice::detail {

inline constexpr std::size_t longest_whole_key = 256;

template <class Key>
constexpr bool can_have_long_text() {
  if constexpr (TupleLike<Key> && !std::is_default_constructible_v<std::hash<Key>>) {
    return []<std::size_t... index>(std::index_sequence<index...>) {
      return std::is_copy_constructible_v<Key> &&
             (can_have_long_text<std::tuple_element_t<index, Key>>() || ...);
    }
    (std::make_index_sequence<std::tuple_size_v<Key>>{});
  } else {
    return Text<Key>;
  }
}

/// Calls `visit` with each text in a key that is too long.
template <class Key, class Visit>
void for_each_long_text(Key& key, Visit visit) {
  if constexpr (Text<std::remove_const_t<Key>>) {
    if (key.size() > longest_whole_key) visit(key);
  } else if constexpr (can_have_long_text<std::remove_const_t<Key>>()) {
    std::apply([&](auto&... part) { (for_each_long_text(part, visit), ...); }, key);
  }
}

template <class Key>
bool has_long_text(const Key& key) noexcept {
  bool found = false;
  for_each_long_text(key, [&](std::string_view) { found = true; });
  return found;
}

template <class Key>
Key shortened(Key key, const DigestSecret& secret) {
  for_each_long_text(key, [&](auto& text) {
    const DigestText digest = to_hex(SipHash::of(secret, text));
    text.resize(longest_whole_key - digest.size());
    text.append(digest.data(), digest.size());
  });
  return key;
}

}  // namespace sluice::detail
