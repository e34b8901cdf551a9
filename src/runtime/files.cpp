#include "runtime/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <system_error>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/host_tensor.h"

namespace pavo::runtime {
namespace {

constexpr size_t longest_stream = size_t{256} << 20;

[[noreturn]] void fail(std::string_view action, const std::string& path, int error = errno) {
  refuse(text("cannot {} `{}`: {}", action, path, std::generic_category().message(error)));
}

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

}  // namespace

std::string read_file(const std::string& path) {
  std::string contents;
  if (struct stat status{}; stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
    try {
      check_host_memory(status.st_size);
    } catch (const UserError& error) {
      refuse(text("cannot read `{}`: {}", path, error.finding().message));
    }
    contents.reserve(status.st_size);
  }
  const size_t limit = std::max(contents.capacity(), longest_stream);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail("read", path);
  std::array<char, 1 << 16> chunk;
  ssize_t count = 0;
  do {
    count = read(descriptor, chunk.data(), chunk.size());
    if (count > 0 && contents.size() + count > limit) {
      close(descriptor);
      refuse(text("cannot read `{}`: it is longer than {} MiB, the limit for a pipe or a device",
                  path, longest_stream >> 20),
             "give the path of an ordinary file");
    }
    if (count > 0) contents.append(chunk.data(), count);
  } while (count > 0 || (count < 0 && errno == EINTR));
  const int error = errno;
  close(descriptor);
  if (count < 0) fail("read", path, error);
  return contents;
}

PendingFile::PendingFile(std::string path) : path_(std::move(path)) {
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) {
      // Renaming would replace /dev/null or a pipe, where the user means to write into it.
      descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
      if (descriptor_ < 0) fail("write", path_);
      return;
    }
    std::array<char, PATH_MAX> resolved{};
    if (realpath(path_.c_str(), resolved.data()) != nullptr) path_ = resolved.data();
    if (access(path_.c_str(), W_OK) != 0) fail("write", path_);
  }
  if (path_.empty()) fail("write", path_, ENOENT);
  if (access(folder_of(path_).c_str(), W_OK | X_OK) != 0) fail("write", path_);
}

PendingFile::~PendingFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!aside_.empty()) unlink(aside_.c_str());
}

void PendingFile::create() {
  static std::atomic<int> counter = 0;
  while (descriptor_ < 0) {
    const std::string name = text("{}.pavo-{}-{}.tmp", folder_of(path_), getpid(), counter++);
    descriptor_ = open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor_ >= 0) {
      aside_ = name;
    } else if (errno != EEXIST) {
      fail("write", path_);
    }
  }
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0) fchmod(descriptor_, status.st_mode & 0777);
}

void PendingFile::write(std::string_view contents) {
  if (descriptor_ < 0) create();
  while (!contents.empty()) {
    const ssize_t count = ::write(descriptor_, contents.data(), contents.size());
    if (count < 0 && errno != EINTR) fail("write", path_);
    if (count > 0) contents.remove_prefix(count);
  }
  if (!aside_.empty() && fsync(descriptor_) != 0) fail("write", path_);
}

void PendingFile::commit() {
  if (!aside_.empty() && rename(aside_.c_str(), path_.c_str()) != 0) fail("write", path_);
  aside_.clear();
}

void replace_file(const std::string& path, std::string_view contents) {
  PendingFile file(path);
  file.write(contents);
  file.commit();
}

bool same_file(const std::string& first, const std::string& second) {
  struct stat one{};
  struct stat other{};
  return stat(first.c_str(), &one) == 0 && stat(second.c_str(), &other) == 0 &&
         one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace pavo::runtime
