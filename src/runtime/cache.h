// The disk cache: one checksummed file an entry, named by the digest of its key.
//
// An entry is built aside, synced and renamed, so writers may race or be killed at any point. The
// cache is only ever a shortcut: a damaged entry is a miss, and a failed write is ignored.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pavo::runtime {

class Cache {
 public:
  /// With an empty name nothing is kept.
  explicit Cache(std::string folder) : folder_(std::move(folder)) {}
  /// $PAVO_CACHE_DIR, else $XDG_CACHE_HOME/pavo, else ~/.cache/pavo.
  static Cache from_environment();

  const std::string& folder() const { return folder_; }
  std::optional<std::string> load(std::string_view key) const;
  /// Returns whether the entry was written.
  bool store(std::string_view key, std::string_view value) const;

 private:
  std::string folder_;
};

}  // namespace pavo::runtime
