// NVIDIA's run-time compiler: CUDA source to PTX and a cubin.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/device_code.h"

namespace pavo::runtime {

/// One installed copy of NVRTC. It is loaded only when it has to compile, since it is large.
class Nvrtc {
 public:
  static constexpr int newest_known_major = 13;

  /// Takes $PAVO_NVRTC, else looks in Python's package folders, a CUDA toolkit and the loader's
  /// path. A driver cannot load code from a later major version of CUDA than its own, which is
  /// `newest_major`. Throws a DeviceError if there is none.
  static Nvrtc find(int newest_major = newest_known_major);
  /// Further folders of Python packages for `find` to look in.
  static void set_package_folders(std::vector<std::string> folders);

  const std::string& path() const { return path_; }
  /// Changes with the version, down to a patch release, and does not load the library.
  std::string identity() const;
  /// Such as "13.0".
  std::string version() const;

  /// `architecture` is such as "sm_90a". Source that does not compile is an InternalError.
  DeviceCode compile(const std::string& source, std::string_view architecture,
                     bool line_info) const;

 private:
  explicit Nvrtc(std::string path) : path_(std::move(path)) {}
  std::string path_;
};

/// The warnings in a log of `ptxas -v`.
std::vector<std::string> assembler_warnings(std::string_view log);

}  // namespace pavo::runtime
