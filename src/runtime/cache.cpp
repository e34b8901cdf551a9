#include "runtime/cache.h"

#include <filesystem>

#include "base/finding.h"
#include "base/text.h"
#include "runtime/digest.h"
#include "runtime/files.h"

namespace pavo::runtime {
namespace {

/// An entry is this line, the digest of its name and value, then the value.
constexpr std::string_view format_line = "pavo cache 1\n";

std::string header(const std::string& name, std::string_view value) {
  return std::string(format_line) + digest(name + digest(value));
}

}  // namespace

Cache Cache::from_environment() {
  if (const auto chosen = environment("PAVO_CACHE_DIR"); !chosen.empty()) {
    return Cache(std::string(chosen));
  }
  if (const auto base = environment("XDG_CACHE_HOME"); !base.empty()) {
    return Cache(text("{}/pavo", base));
  }
  const std::string_view home = environment("HOME");
  return Cache(home.empty() ? "" : text("{}/.cache/pavo", home));
}

std::optional<std::string> Cache::load(std::string_view key) const {
  const std::string name = digest(key);
  const std::string path = folder_ + "/" + name;
  std::error_code error;
  if (folder_.empty() || !std::filesystem::is_regular_file(path, error)) return std::nullopt;
  std::string entry;
  try {
    entry = read_file(path);
  } catch (const UserError&) {
    return std::nullopt;
  }
  const size_t header_length = format_line.size() + digest_length;
  if (entry.size() < header_length) return std::nullopt;
  std::string value = entry.substr(header_length);
  if (!entry.starts_with(header(name, value))) return std::nullopt;
  return value;
}

bool Cache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return false;
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  const std::string name = digest(key);
  try {
    replace_file(folder_ + "/" + name, header(name, value).append(value));
  } catch (const UserError&) {
    return false;
  }
  return true;
}

}  // namespace pavo::runtime
