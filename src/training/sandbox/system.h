// Descriptors, errors and small files, for code that talks to Linux directly.
#pragma once

#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace pavo::sandbox {

/// Passes on a system call's result, or throws with `what` and the reason.
template <class Result>
Result checked(Result result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(long number = -1) : number_(static_cast<int>(number)) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// All of a file, or nothing if it cannot be read: files under /proc vanish with their process.
std::string read_file(int folder, const std::string& path);

/// The names in a folder, or none if it cannot be read.
std::vector<std::string> list_folder(int folder, const std::string& path);

/// In bytes, the line of a /proc file such as "RssAnon:  12 kB". A missing line counts as zero.
int64_t bytes_field(const std::string& text, std::string_view name);

}  // namespace pavo::sandbox
