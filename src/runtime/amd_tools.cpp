#include "runtime/amd_tools.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int newest_sought_major = 30;
constexpr size_t longest_complaint = 2000;
constexpr const char* how_to_install =
    "install clang 19 or later with its llc and lld, as in `apt-get install clang-19 lld-19 "
    "llvm-19`, or set $PAVO_CLANG to such a clang";

/// One run of a tool, in a folder that only this user can enter and that goes with it.
class Job {
 public:
  explicit Job(std::string_view input) {
    const std::string_view parent = environment("TMPDIR");
    folder_ = text("{}/pavo-XXXXXX", parent.empty() ? "/tmp" : parent);
    if (mkdtemp(folder_.data()) == nullptr) {
      refuse(text("cannot make a folder like `{}`: {}", folder_, std::strerror(errno)),
             "set $TMPDIR to a folder that can be written");
    }
    std::ofstream file(input_path(), std::ios::binary);
    is_written_ = static_cast<bool>(file << input << std::flush);
  }
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  /// The file that is also its standard input.
  std::string input_path() const { return folder_ + "/input"; }

  /// What the tool printed.
  std::string run(const std::vector<std::string>& command) const {
    if (!is_written_) refuse(text("cannot write `{}`", input_path()));
    const std::string output = folder_ + "/output";
    const std::string errors = folder_ + "/errors";
    std::vector<char*> words;
    for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
    words.push_back(nullptr);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, input_path().c_str(), O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT,
                                     0600);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT,
                                     0600);
    pid_t process = 0;
    const int error = posix_spawn(&process, words[0], &files, nullptr, words.data(), environ);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) {
      throw DeviceError(text("cannot run `{}`: {}", command[0], std::strerror(error)),
                        how_to_install);
    }
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
    if (status == 0) return read_file(output);
    std::string complaint = read_file(errors).substr(0, longest_complaint);
    complaint.erase(complaint.find_last_not_of('\n') + 1);
    throw ToolError(text("`{}` failed:\n{}", fs::path(command[0]).filename().string(), complaint));
  }

 private:
  std::string folder_;
  bool is_written_ = false;
};

bool can_run(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::optional<std::string> program_named(const std::string& name) {
  if (name.find('/') != std::string::npos)
    return can_run(name) ? std::optional(name) : std::nullopt;
  std::istringstream folders{std::string(environment("PATH"))};
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (!folder.empty() && can_run(fs::path(folder) / name)) return fs::path(folder) / name;
  }
  return std::nullopt;
}

/// The number that follows `label`.
std::optional<int> number_after(std::string_view source, std::string_view label) {
  const size_t place = source.find(label);
  if (place == std::string_view::npos) return std::nullopt;
  source.remove_prefix(place + label.size());
  int number = 0;
  if (std::from_chars(source.begin(), source.end(), number).ec != std::errc()) return std::nullopt;
  return number;
}

}  // namespace

AmdTools::AmdTools(const std::string& clang) : clang_(clang) {
  version_ = Job("").run({clang, "-dumpversion"});
  version_.erase(version_.find_last_not_of('\n') + 1);
  const int major = number_after(version_, "").value_or(0);
  if (major < oldest_major) {
    throw DeviceError(text("`{}` is version `{}`, and AMD GPUs need clang {} or later", clang,
                           version_, oldest_major),
                      how_to_install);
  }
  // A bare `llc` on the path may be of any version, so it is never taken.
  const auto sibling = [&](const char* name) {
    const fs::path beside = fs::canonical(clang).parent_path() / name;
    if (can_run(beside)) return beside.string();
    if (const auto numbered = program_named(text("{}-{}", name, major))) return *numbered;
    throw DeviceError(
        text("`{}` has no `{}` beside it, and there is no `{}-{}`", clang, name, name, major),
        how_to_install);
  };
  llc_ = sibling("llc");
  linker_ = sibling("ld.lld");
}

AmdTools AmdTools::find() {
  if (const std::string chosen(environment("PAVO_CLANG")); !chosen.empty()) {
    if (const auto clang = program_named(chosen)) return AmdTools(*clang);
    throw DeviceError(text("$PAVO_CLANG is `{}`, which is not a program", chosen), how_to_install);
  }
  std::optional<DeviceError> first_refusal;
  for (int major = oldest_major; major <= newest_sought_major + 1; ++major) {
    const auto clang =
        program_named(major <= newest_sought_major ? text("clang-{}", major) : "clang");
    try {
      if (clang) return AmdTools(*clang);
    } catch (const DeviceError& refusal) {
      if (!first_refusal) first_refusal = refusal;
    }
  }
  throw first_refusal.value_or(
      DeviceError("AMD GPUs need clang, and there is none on $PATH", how_to_install));
}

std::string AmdTools::llvm_ir(std::string_view hip_source, std::string_view architecture) const {
  // Without a name for the compilation unit, the same source always gives the same text.
  return Job(hip_source)
      .run({clang_, "-x", "hip", "-std=c++20", text("--offload-arch={}", architecture),
            "--offload-device-only", "-nogpuinc", "-nogpulib", "-fuse-cuid=none", "-O3", "-S",
            "-emit-llvm", "-", "-o", "-"});
}

std::string AmdTools::assembly(std::string_view hip_source, std::string_view architecture) const {
  return llc(llvm_ir(hip_source, architecture), {"-O3", text("-mcpu={}", architecture)});
}

std::string AmdTools::code_object(std::string_view assembly, std::string_view architecture) const {
  const Job link(Job(assembly).run({clang_, "-x", "assembler", "--target=amdgcn-amd-amdhsa",
                                    text("-mcpu={}", architecture), "-c", "-", "-o", "-"}));
  return link.run({linker_, "-shared", "--no-undefined", link.input_path(), "-o", "-"});
}

std::string AmdTools::llc(std::string_view input, const std::vector<std::string>& arguments) const {
  std::vector<std::string> command = {llc_, "-", "-o", "-"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return Job(input).run(command);
}

AmdResources amd_resources(std::string_view assembly, std::string_view kernel) {
  const size_t start = assembly.find(kernel.empty() ? std::string(".amdhsa_kernel ")
                                                    : text(".amdhsa_kernel {}\n", kernel));
  const size_t remarks = assembly.find("; Kernel info:", start);
  if (remarks == std::string_view::npos)
    refuse(kernel.empty() ? "there is no kernel" : text("there is no kernel `{}`", kernel));
  const auto read = [&](std::string_view label) {
    if (const auto number = number_after(assembly.substr(remarks), label)) return *number;
    refuse(text("LLVM gives no number after `{}` for this kernel", label),
           "a kernel that calls a function has none; inline the function");
  };
  return {.vector_registers = read("; NumVgprs: "),
          .accumulator_registers = read("; NumAgprs: "),
          .total_vector_registers = read("; TotalNumVgprs: "),
          .scalar_registers = read("NumSgprs: "),
          .scratch_bytes = read("; ScratchSize: "),
          .lds_bytes = read("; LDSByteSize: "),
          .occupancy = read("; Occupancy: ")};
}

}  // namespace pavo::runtime
