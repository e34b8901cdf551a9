// The disk cache: one checksummed file an entry, named by the digest of its key.
//
// An entry is built aside, synced and renamed, so writers may race or be killed at any point. The
// cache is only ever a shortcut: a damaged entry is a miss, and a failed write is ignored.
//
// The size limit needs no lock. Each store lengthens a tally file by a byte for each block that it
// wrote. When those come to a sixteenth of the limit, that writer starts a new tally and sweeps:
// it removes the entries that were used longest ago, until there is room for another sixteenth.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pavo::runtime {

class Cache {
 public:
  static constexpr int64_t default_limit = int64_t{1} << 30;

  /// With an empty name nothing is kept. The limit is in bytes.
  explicit Cache(std::string folder, int64_t limit = default_limit)
      : folder_(std::move(folder)), limit_(limit) {}
  /// $PAVO_CACHE_DIR, else $XDG_CACHE_HOME/pavo, else ~/.cache/pavo, limited by $PAVO_CACHE_SIZE.
  /// Throws a UserError if that is no size.
  static Cache from_environment();

  const std::string& folder() const { return folder_; }
  int64_t limit() const { return limit_; }
  std::optional<std::string> load(std::string_view key) const;
  /// Returns whether the entry was written.
  bool store(std::string_view key, std::string_view value) const;

 private:
  std::string folder_;
  int64_t limit_;
};

}  // namespace pavo::runtime
