// The command line, once it is parsed, and the subcommands that take it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/finding.h"
#include "front/front.h"
#include "target/target.h"

namespace pavo::cli {

struct Options {
  std::vector<std::string> files;
  std::string kernel;
  std::vector<std::string> defines;
  std::string target;
  std::vector<std::string> shape;
  bool json = false;
  std::string output;
  std::string html;
  std::string topic;  ///< A kind of finding, a recipe or a page of the manual.

  std::string emit;
  std::string variant = "aligned";
  bool line_info = false;
  std::string regalloc = "llvm";
  std::string function;

  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> scalars;
  uint64_t seed = 0;
  std::string device = "auto";

  double budget = 300;
  int64_t attempts = 1'000'000;
  int workers = 0;
  int timeout = 120;
  bool resume = false;
  std::string archive;
  std::string ray;
  std::vector<std::string> recipes;
  std::vector<std::string> steps;

  std::string model;
  std::string model_url;
  std::vector<std::string> model_options;
  bool model_only = false;
  int64_t tokens = 1'000'000;
  int64_t reply_tokens = 16'384;
  int repairs = 3;

  int64_t run = 0;
  bool list = false;
};

// Each returns the exit status, and throws a UserError for bad input.
int check(const Options& options);
int compile(const Options& options);
int export_kernel(const Options& options);
int run(const Options& options);
int bench(const Options& options);
int optimize(const Options& options);
int report(const Options& options);
int recipes(const Options& options);
int rewrite(const Options& options);
int docs(const Options& options);
int doctor(const Options& options);
int explain(const Options& options);

/// Splits each NAME=VALUE that was given to `flag`. A name may come only once.
std::vector<std::pair<std::string, std::string>> split_assignments(
    const std::vector<std::string>& assignments, std::string_view flag);
/// `True` and `False` are 1 and 0.
int64_t parse_integer(const std::string& value, std::string_view flag, const std::string& name);

front::Constants constants_of(const Options& options);
NamedIntegers shape_of(const Options& options);
/// --target, else $PAVO_TARGET, else null.
const Target* chosen_target(const Options& options);
const Target& target_or_default(const Options& options);

/// Throws a UserError if standard output cannot take it.
void print(std::string_view output);
void warn(const std::string& message);

}  // namespace pavo::cli
