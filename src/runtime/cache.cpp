#include "runtime/cache.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <filesystem>
#include <tuple>
#include <utility>
#include <vector>

#include "base/finding.h"
#include "base/text.h"
#include "runtime/digest.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::runtime {
namespace {

/// An entry is this line, the digest of its name and value, then the value.
constexpr std::string_view format_line = "pavo cache 1\n";
/// What the entries of every version start with.
constexpr std::string_view signature = "pavo cache ";
constexpr const char* tally_name = ".pavo-tally";
constexpr int64_t block_bytes = 4096;
constexpr int64_t sweeps_per_limit = 16;
/// No writer takes this long, so an unfinished file of this age is a killed one's.
constexpr time_t stale_seconds = 3600;

std::string header(const std::string& name, std::string_view value) {
  return std::string(format_line) + digest(name + digest(value));
}

std::string chosen_folder() {
  if (const auto chosen = environment("PAVO_CACHE_DIR"); !chosen.empty()) {
    return std::string(chosen);
  }
  if (const auto base = environment("XDG_CACHE_HOME"); !base.empty()) return text("{}/pavo", base);
  const std::string_view home = environment("HOME");
  return home.empty() ? "" : text("{}/.cache/pavo", home);
}

int64_t chosen_limit() {
  const std::string_view given = environment("PAVO_CACHE_SIZE");
  if (given.empty()) return Cache::default_limit;
  double number = 0;
  const char* end = given.data() + given.size();
  const auto [stop, error] = std::from_chars(given.data(), end, number);
  std::string unit(stop, end);
  for (char& letter : unit) letter = std::toupper(static_cast<unsigned char>(letter));
  if (unit.starts_with(' ')) unit.erase(0, 1);
  int bits = 0;
  for (const std::string prefix : {"", "K", "M", "G", "T"}) {
    const bool is_unit =
        unit == prefix || unit == prefix + "B" || (bits > 0 && unit == prefix + "IB");
    const double bytes = std::ldexp(number, bits);
    if (error == std::errc() && is_unit && bytes >= 0 && bytes < 0x1p62)
      return static_cast<int64_t>(bytes);
    bits += 10;
  }
  refuse(text("PAVO_CACHE_SIZE is `{}`, which is not a size", given),
         "give bytes, or a number with K, M, G or T, such as 500M");
}

int64_t blocks_of(int64_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

bool is_stale(const struct stat& status) { return time(nullptr) - status.st_mtime > stale_seconds; }

/// A write past RLIMIT_FSIZE does not merely fail: its signal ends the process.
bool may_have_length(int64_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || std::cmp_less_equal(bytes, limit.rlim_cur);
}

/// Whether `PendingFile` makes such names: .pavo-PROCESS-COUNT.tmp.
bool names_unfinished_file(std::string_view name) {
  for (const std::string_view part : {".pavo-", "-"}) {
    const size_t end = name.find_first_not_of("0123456789", part.size());
    if (!name.starts_with(part) || end == part.size() || end == std::string_view::npos)
      return false;
    name.remove_prefix(end);
  }
  return name == ".tmp";
}

/// Other programs name files by their digests too, so the contents decide.
bool is_entry(const std::filesystem::path& path) {
  const std::string name = path.filename();
  if (name.size() != digest_length ||
      name.find_first_not_of("0123456789abcdef") != std::string::npos)
    return false;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return false;
  std::string start(signature.size(), '\0');
  const bool is_read = read(descriptor, start.data(), start.size()) == std::ssize(start);
  close(descriptor);
  return is_read && start == signature;
}

/// Adds to the tally. Returns false if a sweep is due instead: there is no tally, it would pass
/// `most`, or nothing was stored for so long that any unfinished file is stale.
bool add_to_tally(const std::string& path, int64_t blocks, int64_t most) {
  const int descriptor =
      open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (descriptor < 0) return false;
  struct stat status{};
  const bool added = fstat(descriptor, &status) == 0 && !is_stale(status) &&
                     status.st_size + blocks <= most && may_have_length(status.st_size + blocks) &&
                     write(descriptor, std::string(blocks, '.').data(), blocks) == blocks;
  close(descriptor);
  return added;
}

void restart_tally(const std::string& path) {
  unlink(path.c_str());
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor >= 0) close(descriptor);
}

/// Leaves the most recently used entries that fit in so many blocks. Sweeps that race agree on the
/// order, so they remove the same ones.
void sweep(const std::string& folder, int64_t room) {
  struct Entry {
    timespec used;
    std::string path;
    int64_t blocks = 0;
  };
  std::vector<Entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator file(folder, error), end; file != end;
       file.increment(error)) {
    const std::filesystem::path& path = file->path();
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    if (is_entry(path)) {
      entries.push_back({status.st_mtim, path, blocks_of(status.st_size)});
    } else if (names_unfinished_file(path.filename().string()) && is_stale(status)) {
      unlink(path.c_str());
    }
  }
  std::ranges::sort(entries, std::greater(), [](const Entry& entry) {
    return std::tie(entry.used.tv_sec, entry.used.tv_nsec, entry.path);
  });
  for (const Entry& entry : entries) {
    room -= entry.blocks;
    if (room < 0) unlink(entry.path.c_str());
  }
}

}  // namespace

Cache Cache::from_environment() { return Cache(chosen_folder(), chosen_limit()); }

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
  // The time of the last change stands for that of the last use, which mounts often do not keep.
  utimensat(AT_FDCWD, path.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
  return value;
}

bool Cache::store(std::string_view key, std::string_view value) const {
  const std::string name = digest(key);
  const std::string path = folder_ + "/" + name;
  const std::string entry = header(name, value).append(value);
  const int64_t blocks = blocks_of(std::ssize(entry));
  const int64_t slack = limit_ / block_bytes / sweeps_per_limit;
  const int64_t room = limit_ / block_bytes - slack;
  if (folder_.empty() || blocks > room || !may_have_length(std::ssize(entry))) return false;
  // Replacing a link or a pipe would write into what is behind it.
  if (struct stat status{}; lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return false;
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  try {
    replace_file(path, entry);
  } catch (const UserError&) {
    return false;
  }
  // In this order, every entry is either in the new tally or seen by the sweep.
  if (const std::string tally = folder_ + "/" + tally_name; !add_to_tally(tally, blocks, slack)) {
    restart_tally(tally);
    sweep(folder_, room);
  }
  return true;
}

}  // namespace pavo::runtime
