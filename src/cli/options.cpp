#include "cli/options.h"

#include <charconv>
#include <cstdio>

#include "base/text.h"
#include "pipeline/kernel.h"
#include "runtime/errors.h"

namespace pavo::cli {

using runtime::refuse;

namespace {

std::string trimmed(const std::string& word) {
  const size_t first = word.find_first_not_of(' ');
  if (first == std::string::npos) return "";
  return word.substr(first, word.find_last_not_of(' ') + 1 - first);
}

}  // namespace

std::vector<std::pair<std::string, std::string>> split_assignments(
    const std::vector<std::string>& assignments, std::string_view flag) {
  std::vector<std::pair<std::string, std::string>> result;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    const std::string name = trimmed(assignment.substr(0, equals));
    if (equals == std::string::npos || name.empty()) {
      refuse(text("{} takes NAME=VALUE, but got `{}`", flag, assignment));
    }
    for (const auto& earlier : result) {
      if (earlier.first == name) refuse(text("{} gives `{}` twice", flag, name));
    }
    result.emplace_back(name, assignment.substr(equals + 1));
  }
  return result;
}

int64_t parse_integer(const std::string& value, std::string_view flag, const std::string& name) {
  if (value == "True" || value == "true") return 1;
  if (value == "False" || value == "false") return 0;
  int64_t number = 0;
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, number);
  if (error != std::errc() || stop != end) {
    refuse(text("{} needs a 64-bit integer for `{}`, but got `{}`", flag, name, value));
  }
  return number;
}

front::Constants constants_of(const Options& options) {
  front::Constants constants;
  for (const auto& [name, value] : split_assignments(options.defines, "-D")) {
    const std::optional<int64_t> named = front::value_named(trimmed(value));
    constants[name] = named ? *named : parse_integer(trimmed(value), "-D", name);
  }
  return constants;
}

NamedIntegers shape_of(const Options& options) {
  NamedIntegers shape;
  for (const auto& [name, value] : split_assignments(options.shape, "--shape")) {
    shape.emplace_back(name, parse_integer(trimmed(value), "--shape", name));
  }
  return shape;
}

const Target* chosen_target(const Options& options) {
  if (options.target.empty()) return pipeline::target_from_environment();
  return &target_named(options.target);
}

const Target& target_or_default(const Options& options) {
  const Target* chosen = chosen_target(options);
  return chosen != nullptr ? *chosen : default_target();
}

void print(std::string_view output) {
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() ||
      std::fflush(stdout) != 0) {
    refuse("cannot write to standard output");
  }
}

void warn(const std::string& message) { std::fprintf(stderr, "warning: %s\n", message.c_str()); }

}  // namespace pavo::cli
