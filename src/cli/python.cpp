#include "cli/python.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "base/text.h"
#include "front/files.h"
#include "optimizer/child.h"
#include "runtime/errors.h"
#include "runtime/library.h"
#include "syntax/file.h"
#include "syntax/lexer.h"

namespace pavo::cli {
namespace {

constexpr std::array<std::string_view, 7> suites = {"gemm", "attention", "decode", "memory",
                                                    "moe",  "sparse",    "all"};

bool names_suite(std::span<char* const> arguments) {
  if (arguments.size() < 3 || std::string_view(arguments[1]) != "bench") return false;
  const bool json_first = arguments.size() > 3 && std::string_view(arguments[2]) == "--json";
  return std::ranges::count(suites, std::string_view(arguments[json_first ? 3 : 2])) > 0;
}

/// Whether the file binds one of a model's names and imports nothing of Pavo's.
bool is_model(const std::string& path) {
  std::string source = syntax::make_source(path, front::read_text(path))->text;
  // Python reads any encoding that the file declares, and the names that matter are ASCII.
  std::ranges::replace_if(source, [](char byte) { return (byte & 0x80) != 0; }, '_');
  bool has_model = false;
  try {
    for (const syntax::Binding& binding : syntax::read_file(path, source).bindings) {
      if (binding.loads == "pavo" || binding.loads.starts_with("pavo.")) return false;
      has_model = has_model || binding.name == "Model" || binding.name == "get_inputs";
    }
  } catch (const UserError&) {
    return false;  // Reading it as a kernel file reports the fault.
  }
  return has_model;
}

/// Whether `pavo optimize` is given a PyTorch model, and not a kernel.
bool names_model(std::span<char* const> arguments) {
  for (size_t place = 2; place < arguments.size(); ++place) {
    const std::string_view before = arguments[place - 1];
    std::error_code error;
    if (before == "-o" || before == "--output" ||
        !std::string_view(arguments[place]).ends_with(".py") ||
        !std::filesystem::is_regular_file(arguments[place], error))
      continue;
    return is_model(arguments[place]);
  }
  return false;
}

[[noreturn]] void become(const std::vector<std::string>& command, std::span<char* const> more) {
  std::vector<const char*> words;
  for (const std::string& word : command) words.push_back(word.c_str());
  words.insert(words.end(), more.begin(), more.end());
  words.push_back(nullptr);
  execv(words[0], const_cast<char* const*>(words.data()));
  runtime::refuse(text("cannot start `{}`: {}", words[0], std::strerror(errno)));
}

/// The command for a module that calls this program back.
std::vector<std::string> with_own_path(const char* module, const char* purpose) {
  std::vector<std::string> command = optimizer::python_command(module, purpose);
  command.push_back(std::filesystem::canonical(runtime::own_path()));
  return command;
}

}  // namespace

void hand_over_to_python(std::span<char* const> arguments) {
  const auto is = [&](size_t place, std::string_view word) {
    return place < arguments.size() && arguments[place] == word;
  };
  if (names_suite(arguments))
    become(optimizer::python_command("pavo._bench", "`pavo bench`"), arguments.subspan(2));
  if (is(1, "bench") && is(2, "kernelbench"))
    become(with_own_path("pavo._bench.kernelbench", "`pavo bench`"), arguments.subspan(3));
  if (is(1, "bench") && is(2, "sandbox"))
    become(with_own_path("pavo._bench.sandbox", "`pavo bench`"), arguments.subspan(3));
#ifdef PAVO_TRAINING
  if (is(1, "cluster") && is(2, "profile"))
    become(with_own_path("pavo.train._profile", "`pavo cluster profile`"), arguments.subspan(3));
  if (is(1, "train"))
    become(optimizer::python_command("pavo.train._loop", "`pavo train`"), arguments.subspan(2));
#endif
  if (is(1, "optimize") && names_model(arguments))
    become(with_own_path("pavo._models", "`pavo optimize` of a model"), arguments.subspan(2));
  if (is(1, "mcp") && arguments.size() == 2)
    become(with_own_path("pavo._bridges.tools", "`pavo mcp`"), {});
}

}  // namespace pavo::cli
