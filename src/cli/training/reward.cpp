// `pavo reward`. A kernel is scored here, and a Python program by the Python package.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <random>

#include "base/text.h"
#include "cli/setup.h"
#include "cli/subcommands.h"
#include "optimizer/child.h"
#include "rewrite/defaults.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "training/reward/kernel.h"

namespace pavo::cli {
namespace {

struct Request {
  std::string file;
  std::string tests;
  std::string contract;
  double alpha = 0.5;
  int seconds = 0;
  bool trusts = false;
  Options options{.seed = std::random_device()()};
};

[[noreturn]] void score_program(const Request& request) {
  std::vector<std::string> command =
      optimizer::python_command("pavo.train._command", "`pavo reward`");
  command.insert(command.end(), {request.file, request.tests, text("{}", request.alpha),
                                 text("{}", request.seconds), request.trusts ? "" : "isolated",
                                 request.options.json ? "json" : ""});
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execv(words[0], words.data());
  runtime::refuse(text("cannot start `{}`: {}", words[0], std::strerror(errno)));
}

std::string as_json(const reward::KernelReward& score, double alpha) {
  const validation::Result& result = score.result;
  const bool passed = result.outcome == validation::Outcome::Passed;
  const auto if_passed = [&](double value) {
    return passed ? nlohmann::ordered_json(value) : nlohmann::ordered_json();
  };
  const nlohmann::ordered_json report = {
      {"version", 1},
      {"reward", score.reward},
      {"plan", score.plan},
      {"code", score.code},
      {"alpha", alpha},
      {"quality", score.quality},
      {"tests", score.tests},
      {"outcome", name(result.outcome)},
      {"message", result.message},
      {"measured", passed && !result.card.empty()},
      {"card", result.card},
      {"microseconds", if_passed(result.microseconds)},
      {"original_microseconds", if_passed(result.original_microseconds)},
      {"roofline_microseconds", if_passed(result.roofline_microseconds)},
  };
  return report.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

std::string as_text(const reward::KernelReward& score) {
  const validation::Result& result = score.result;
  std::string report = text("reward {:.3f}\n  code {:.3f}: {}\n  plan {:.3f}", score.reward,
                            score.code, name(result.outcome), score.plan);
  if (result.outcome == validation::Outcome::Passed) {
    report += text(
        ": {:.1f} us, from {:.1f} us, with a roofline of {:.1f} us ({})", result.microseconds,
        result.original_microseconds, result.roofline_microseconds,
        result.card.empty() ? "estimated for an H100, not measured" : "measured on " + result.card);
  }
  return report + "\n" + result.message +
         (result.message.empty() || result.message.ends_with('\n') ? "" : "\n");
}

int score_kernel(Request& request) {
  Options& options = request.options;
  options.files = {request.contract};
  const std::string reply = runtime::read_file(request.file);
  Setup setup(options);
  const std::string& name = setup.kernel.definition().name;
  if (setup.module.is_program(name))
    runtime::refuse("--contract takes a kernel, and this is a program");
  const runtime::Signature& signature = setup.kernel.signature();
  const NamedIntegers integers = signature.integers(setup.workload.solved_call(signature));
  setup.kernel.admit({});
  validation::Task task{request.contract,
                        rewriting::with_defaults(setup.module, name, setup.constants),
                        name,
                        setup.constants,
                        std::string(setup.kernel.target(setup.device).name),
                        options.device,
                        setup.workload.dims,
                        setup.workload.scalars};
  task.seconds_limit = request.seconds > 0 ? request.seconds : options.timeout;
  const reward::KernelReward score =
      reward::reward_kernel(task, integers, reply, request.alpha, options.seed);
  print(options.json ? as_json(score, request.alpha) : as_text(score));
  return 0;
}

}  // namespace

Runner declare_reward(CLI::App& command) {
  const auto request = std::make_shared<Request>();
  Options& options = request->options;
  command.add_option("FILE", request->file, "The candidate: its code, or a model's whole reply")
      ->required();
  command
      .add_option("--alpha", request->alpha, "The weight of quality against tests; 0.5 by default")
      ->check(CLI::Range(0.0, 1.0));
  command.add_option("--timeout", request->seconds, "Seconds; 10 by default, or 120 for a kernel")
      ->check(CLI::Range(1, 1'000'000).description(""));
  command.add_flag("--json", options.json, "Print the reward and its parts as JSON");
  CLI::Option* contract = command.add_option("--contract", request->contract,
                                             "The file of the kernel that the candidate replaces");
  command.add_option("--tests", request->tests, "Tests of a Python candidate")->excludes(contract);
  command.add_flag("--no-isolation", request->trusts, "Run them even where no sandbox can be had")
      ->excludes(contract);
  const auto assignments = [&](const char* flag, std::vector<std::string>& values,
                               const char* description) {
    return command.add_option(flag, values, description)
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false)
        ->delimiter(',');
  };
  for (CLI::Option* option : {
           command.add_option("--kernel", options.kernel, "Which of that file's kernels"),
           assignments("--shape", options.shape, "The dims at which speed counts"),
           assignments("-D", options.defines, "The value of a pv.Const or a generic"),
           assignments("--scalar", options.scalars, "The value of a scalar parameter"),
           command.add_option("--seed", options.seed, "Of the test inputs; random by default"),
           command.add_option("--device", options.device,
                              "cpu, cuda or cuda:N; a GPU if there is one"),
       }) {
    option->needs(contract);
  }
  return [request] {
    if (std::isnan(request->alpha)) runtime::refuse("--alpha must be a number from 0 to 1");
    if (request->contract.empty()) score_program(*request);
    return score_kernel(*request);
  };
}

}  // namespace pavo::cli
