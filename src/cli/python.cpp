#include "cli/python.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "base/text.h"
#include "optimizer/child.h"
#include "runtime/errors.h"
#include "runtime/library.h"

namespace pavo::cli {
namespace {

constexpr std::array<std::string_view, 7> suites = {"gemm", "attention", "decode", "memory",
                                                    "moe",  "sparse",    "all"};

bool names_suite(std::span<char* const> arguments) {
  if (arguments.size() < 3 || std::string_view(arguments[1]) != "bench") return false;
  const bool json_first = arguments.size() > 3 && std::string_view(arguments[2]) == "--json";
  return std::ranges::count(suites, std::string_view(arguments[json_first ? 3 : 2])) > 0;
}

[[noreturn]] void become(const std::vector<std::string>& command, std::span<char* const> more) {
  std::vector<const char*> words;
  for (const std::string& word : command) words.push_back(word.c_str());
  words.insert(words.end(), more.begin(), more.end());
  words.push_back(nullptr);
  execv(words[0], const_cast<char* const*>(words.data()));
  runtime::refuse(text("cannot start `{}`: {}", words[0], std::strerror(errno)));
}

}  // namespace

void hand_over_to_python(std::span<char* const> arguments) {
  if (names_suite(arguments))
    become(optimizer::python_command("pavo._bench", "`pavo bench`"), arguments.subspan(2));
  if (arguments.size() != 2 || std::string_view(arguments[1]) != "mcp") return;
  std::vector<std::string> command = optimizer::python_command("pavo._bridges.tools", "`pavo mcp`");
  command.push_back(std::filesystem::canonical(runtime::own_path()));
  become(command, {});
}

}  // namespace pavo::cli
