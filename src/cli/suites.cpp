#include "cli/suites.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/errors.h"
#include "runtime/library.h"

namespace pavo::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> suites = {"gemm", "attention", "decode", "memory", "all"};

/// Like `-m pavo._bench`, but the working folder is not searched, and a missing package is named.
constexpr const char* bootstrap = R"(
import sys
sys.path = [folder for folder in sys.path if folder]
import importlib.util, runpy
if importlib.util.find_spec("pavo") is None:
    print(f"error[usage]: `pavo bench` needs the package pavo-gpu, which {sys.executable} lacks",
          file=sys.stderr)
    sys.exit(2)
runpy.run_module("pavo._bench", run_name="__main__")
)";

bool names_suite(std::span<char* const> arguments) {
  if (arguments.size() < 3 || std::string_view(arguments[1]) != "bench") return false;
  const bool json_first = arguments.size() > 3 && std::string_view(arguments[2]) == "--json";
  return std::ranges::count(suites, std::string_view(arguments[json_first ? 3 : 2])) > 0;
}

}  // namespace

void hand_over_suite(std::span<char* const> arguments) {
  if (!names_suite(arguments)) return;
  std::error_code error;
  const fs::path beside = fs::canonical(runtime::own_path(), error).parent_path() / "python3";
  for (const std::string& python : {beside.string(), std::string("python3")}) {
    std::vector<const char*> command = {python.c_str(), "-c", bootstrap};
    command.insert(command.end(), arguments.begin() + 2, arguments.end());
    command.push_back(nullptr);
    execvp(python.c_str(), const_cast<char* const*>(command.data()));
  }
  runtime::refuse("`pavo bench` needs Python for this, and finds no `python3`",
                  "it looks beside the `pavo` command, and then in $PATH");
}

}  // namespace pavo::cli
