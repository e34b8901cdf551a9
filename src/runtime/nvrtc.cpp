#include "runtime/nvrtc.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "runtime/library.h"

namespace pavo::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int oldest_major = 12;
constexpr int success = 0;

/// The part of nvrtc.h that Pavo uses.
struct Api {
  using Program = void*;
  using GetSize = int(Program, size_t*);
  using GetBytes = int(Program, char*);

  int (*create)(Program*, const char* source, const char* name, int headers, const char* const*,
                const char* const*) = nullptr;
  int (*compile)(Program, int count, const char* const* options) = nullptr;
  int (*destroy)(Program*) = nullptr;
  const char* (*error_string)(int) = nullptr;
  GetSize* log_size = nullptr;
  GetBytes* log = nullptr;
  GetSize* ptx_size = nullptr;
  GetBytes* ptx = nullptr;
  GetSize* cubin_size = nullptr;
  GetBytes* cubin = nullptr;
  int major = 0;
  int minor = 0;

  explicit Api(const std::string& path) {
    const Library library(path);
    if (!library.is_open()) throw DeviceError("cannot load NVRTC: " + library.error());
    int (*version)(int*, int*) = nullptr;
    library.bind(version, "nvrtcVersion");
    library.bind(create, "nvrtcCreateProgram");
    library.bind(compile, "nvrtcCompileProgram");
    library.bind(destroy, "nvrtcDestroyProgram");
    library.bind(error_string, "nvrtcGetErrorString");
    library.bind(log_size, "nvrtcGetProgramLogSize");
    library.bind(log, "nvrtcGetProgramLog");
    library.bind(ptx_size, "nvrtcGetPTXSize");
    library.bind(ptx, "nvrtcGetPTX");
    library.bind(cubin_size, "nvrtcGetCUBINSize");
    library.bind(cubin, "nvrtcGetCUBIN");
    check(version(&major, &minor));
    // NVRTC asks the loader for its builtins by name, and a wheel is not on the loader's path.
    const Library builtins(fs::path(path).parent_path() /
                           text("libnvrtc-builtins.so.{}.{}", major, minor));
  }

  void check(int status) const {
    if (status != success) throw DeviceError(text("NVRTC failed: {}", error_string(status)));
  }

  std::string fetch(Program program, GetSize* get_size, GetBytes* get_bytes) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get_bytes(program, bytes.data()));
    return bytes;
  }
};

std::string without_terminator(std::string bytes) {
  bytes.resize(std::min(bytes.size(), bytes.find('\0')));
  return bytes;
}

std::vector<std::string>& extra_package_folders() {
  static std::vector<std::string> folders;
  return folders;
}

/// Where pip puts other packages, given that it put this code in PREFIX/bin or in a package.
std::vector<fs::path> package_folders() {
  std::error_code error;
  const fs::path prefix = fs::canonical(own_path(), error).parent_path().parent_path();
  std::vector<fs::path> folders = {prefix};
  for (const fs::directory_entry& entry : fs::directory_iterator(prefix / "lib", error)) {
    if (!entry.path().filename().string().starts_with("python3")) continue;
    folders.push_back(entry.path() / "site-packages");
    folders.push_back(entry.path() / "dist-packages");
  }
  folders.insert(folders.end(), extra_package_folders().begin(), extra_package_folders().end());
  return folders;
}

std::vector<fs::path> library_folders() {
  std::vector<fs::path> folders;
  for (const fs::path& packages : package_folders()) {
    folders.push_back(packages / "nvidia/cu13/lib");
    folders.push_back(packages / "nvidia/cuda_nvrtc/lib");
  }
  for (const std::string_view toolkit :
       {environment("CUDA_HOME"), environment("CUDA_PATH"), std::string_view("/usr/local/cuda")}) {
    if (toolkit.empty()) continue;
    folders.push_back(fs::path(toolkit) / "lib64");
    folders.push_back(fs::path(toolkit) / "lib");
  }
  return folders;
}

}  // namespace

void Nvrtc::set_package_folders(std::vector<std::string> folders) {
  extra_package_folders() = std::move(folders);
}

Nvrtc Nvrtc::find(int newest_major) {
  std::error_code error;
  if (const std::string_view chosen = environment("PAVO_NVRTC"); !chosen.empty()) {
    if (fs::is_regular_file(chosen, error)) return Nvrtc(fs::absolute(chosen));
    throw DeviceError(text("PAVO_NVRTC is `{}`, which is not a file", chosen),
                      "set it to the path of libnvrtc.so, or unset it");
  }
  const std::vector<fs::path> folders = library_folders();
  for (int major = std::min(newest_major, newest_known_major); major >= oldest_major; --major) {
    const std::string file = text("libnvrtc.so.{}", major);
    for (const fs::path& folder : folders) {
      if (fs::is_regular_file(folder / file, error)) return Nvrtc(folder / file);
    }
    if (const Library library(file); library.is_open()) return Nvrtc(library.path());
  }
  const bool old_driver = newest_major == oldest_major;
  throw DeviceError(text("cannot find NVRTC{}, which compiles kernels for a GPU",
                         old_driver ? " for this CUDA 12 driver" : ""),
                    text("run `pip install {}`, or set PAVO_NVRTC to the path of libnvrtc.so",
                         old_driver ? "nvidia-cuda-nvrtc-cu12" : "'nvidia-cuda-nvrtc==13.0.*'"));
}

std::string Nvrtc::identity() const {
  std::error_code error;
  return text("{} {} {}", fs::canonical(path_, error).string(), fs::file_size(path_, error),
              fs::last_write_time(path_, error).time_since_epoch().count());
}

std::string Nvrtc::version() const {
  const Api api(path_);
  return text("{}.{}", api.major, api.minor);
}

DeviceCode Nvrtc::compile(const std::string& source, std::string_view architecture,
                          bool line_info) const {
  constexpr int compilation_failed = 6;
  const Api api(path_);
  const std::string architecture_option = text("--gpu-architecture={}", architecture);
  std::vector<const char*> options = {architecture_option.c_str(), "--std=c++17", "-default-device",
                                      "-Xptxas=-v"};
  if (line_info) options.push_back("-lineinfo");
  // NVRTC's own cache starts the driver, and would keep a second copy of what Pavo keeps.
  if (std::pair(api.major, api.minor) >= std::pair(12, 9)) options.push_back("--no-cache");

  Api::Program program = nullptr;
  api.check(api.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<Api::Program, decltype(api.destroy)> owner(&program, api.destroy);
  const int status = api.compile(program, static_cast<int>(options.size()), options.data());
  const std::string log = without_terminator(api.fetch(program, api.log_size, api.log));
  if (status == compilation_failed) {
    throw InternalError("NVRTC rejected the generated CUDA:\n" + log);
  }
  if (status != success) {
    throw DeviceError(text("NVRTC at `{}` failed: {}", path_, api.error_string(status)), log);
  }
  return {without_terminator(api.fetch(program, api.ptx_size, api.ptx)),
          api.fetch(program, api.cubin_size, api.cubin), assembler_warnings(log)};
}

std::vector<std::string> assembler_warnings(std::string_view log) {
  std::vector<std::string> warnings;
  while (!log.empty()) {
    const std::string line(log.substr(0, log.find('\n')));
    log.remove_prefix(std::min(log.size(), line.size() + 1));
    std::string warning;
    long stored = 0;
    long loaded = 0;
    if (const size_t frame = line.find("stack frame,"); frame != std::string::npos) {
      std::sscanf(&line[frame], "stack frame, %ld bytes spill stores, %ld", &stored, &loaded);
    }
    if (stored > 0 || loaded > 0) {
      warning = text("registers spill to memory: {} bytes stored and {} loaded", stored, loaded);
    } else if (const size_t code = line.find("(C75"); code != std::string::npos) {
      warning = "ptxas " + line.substr(code);
    }
    if (!warning.empty() && std::count(warnings.begin(), warnings.end(), warning) == 0) {
      warnings.push_back(std::move(warning));
    }
  }
  return warnings;
}

}  // namespace pavo::runtime
