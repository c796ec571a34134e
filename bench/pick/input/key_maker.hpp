#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/http.hpp>
#include <sluice/policy/detail/normal_form.hpp>
#include <sluice/policy/detail/path_forms.hpp>

#include "pick/input/fields.hpp"
#include "pick/traffic/traffic.hpp"

namespace sluice::pick {

/// Finds a row's client with the middleware's own code.
class ClientFinder {
 public:
  /// Throws std::invalid_argument for a bad option.
  explicit ClientFinder(const ClientOptions& options);

  struct Found {
    std::string_view key;        ///< the logged text if it is no address
    std::string_view forwarded;  ///< the list that came with the call
    bool is_address;
  };

  /// Valid until the next call, and as long as the cells are.
  [[nodiscard]] Found find(const RowCells& cells, std::size_t address,
                           std::optional<std::size_t> forwarded);

 private:
  http::ClientIdentifier identifier_;
  std::string key_;
};

/// Makes the keys of one log's calls, and notes what would show them to be the wrong ones.
class KeyMaker {
 public:
  explicit KeyMaker(const ClientOptions& options) : options_{options}, clients_{options} {}

  /// Valid until the next call, and as long as the cells are. Throws BadValue.
  [[nodiscard]] std::string_view key_of(const RowCells& cells, const Fields& fields);

  /// For the traffic that was made of these keys.
  [[nodiscard]] std::vector<std::string> warnings(const Traffic& traffic) const;

 private:
  /// Calls whose forwarded field names someone other than the client that was found.
  struct Relayed {
    std::int64_t calls = 0;
    std::string first_peer;
  };

  std::string_view text_of(const KeyPart& part, const RowCells& cells, const Fields& fields);
  void note_forwarding(const ClientFinder::Found& client);

  ClientOptions options_;
  ClientFinder clients_;
  sluice::detail::PathNormalizer paths_;
  std::string joined_;
  std::optional<std::string> guessed_field_;
  std::int64_t calls_with_address_ = 0;
  std::int64_t calls_without_client_ = 0;
  Relayed by_private_peers_;
  Relayed by_public_peers_;
};

}  // namespace sluice::pick
