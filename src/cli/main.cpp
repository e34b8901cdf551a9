// The `pavo` command: its flags, and what becomes of an error.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "cli/json.h"
#include "cli/options.h"
#include "cli/python.h"
#include "cli/subcommands.h"
#include "pipeline/identity.h"
#include "validate/judge.h"

namespace pavo::cli {
namespace {

constexpr int internal_error_status = 70;

class Parser {
 public:
  Parser() : app_("Checks, compiles and runs GPU kernels.", "pavo") {
    app_.set_version_flag("--version", "pavo " + std::string(pipeline::version()));
    app_.require_subcommand(0, 1);
    add_check();
    add_compile();
    add_export();
    add_run();
    add_optimize();
    add_report();
    add_recipes();
    add_own("regalloc", "Allocate a kernel's registers, or verify an allocation", declare_regalloc);
#ifdef PAVO_TRAINING
    add_own("reward", "Score a candidate program or kernel", declare_reward);
    add_own("cluster", "Plan reinforcement learning on a fleet of GPUs", declare_cluster);
    app_.add_subcommand("train", "Train a model with asynchronous GRPO on Ray");
#endif
    add_command("explain", "Describe a kind of finding, with a wrong and a right kernel", explain)
        .add_option("KIND", options_.topic, "Such as race; leave it out for a list");
    add_command("docs", "Print a page of the manual", docs)
        .add_option("PAGE", options_.topic, "Such as language; leave it out for a list");
    app_.add_subcommand("mcp", "Serve check, run, bench, recipes and docs to a coding agent");
    // An empty group hides it: only `optimize` starts workers.
    add_command("worker", "", [](const Options&) { return validation::serve_jobs(); }).group("");
    add_command("doctor", "Show what this machine has, and try each device", doctor);
  }

  int execute(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const Finding finding{FindingKind::Usage, {}, error.what(), "see `pavo --help`"};
      if (std::count(arguments, arguments + count, std::string_view("--json")) == 0) {
        throw UserError(finding);
      }
      print(to_json(pipeline::CheckResult{.findings = {finding}}));
      return exit_status(Verdict::Invalid);
    }
    if (runner_) return runner_();
    std::fputs(app_.help().c_str(), stderr);
    return exit_status(Verdict::Invalid);
  }

 private:
  using Action = int (*)(const Options&);

  CLI::App& add_command(const char* name, const char* description, Action action) {
    return *app_.add_subcommand(name, description)->callback([this, action] {
      runner_ = [this, action] { return action(options_); };
    });
  }

  void add_own(const char* name, const char* description, Runner (*declare)(CLI::App&)) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.callback([this, runner = declare(command)] { runner_ = runner; });
  }

  /// A flag that may be repeated, with one NAME=VALUE each time.
  static CLI::Option* add_assignments(CLI::App& command, const char* flag,
                                      std::vector<std::string>& values, const char* description) {
    return command.add_option(flag, values, description)
        ->type_name("NAME=VALUE")
        ->allow_extra_args(false);
  }

  void add_kernel_flags(CLI::App& command, bool one_file = true) {
    CLI::Option* files = command.add_option("FILE", options_.files, "Kernel file")->required();
    if (one_file) files->expected(1)->allow_extra_args(false);
    command.add_option("--kernel", options_.kernel, "Which of the file's kernels");
    add_assignments(command, "-D", options_.defines, "The value of a pv.Const or a generic")
        ->delimiter(',');
    command.add_option("--target", options_.target, "sm_90a, sm_80 or gfx942");
  }

  void add_shape(CLI::App& command) {
    add_assignments(command, "--shape", options_.shape, "Dims, as in M=128,N=64")->delimiter(',');
  }

  void add_launch_flags(CLI::App& command) {
    add_kernel_flags(command);
    add_shape(command);
    add_assignments(command, "--input", options_.inputs, "Read a tensor from a .npy file");
    add_assignments(command, "--scalar", options_.scalars, "The value of a scalar parameter");
    command.add_option("--seed", options_.seed, "Of the random inputs; 0 by default");
    command.add_option("--device", options_.device,
                       "cpu, cuda[:N] or hip[:N]; a GPU if there is one");
  }

  void add_check() {
    CLI::App& command = add_command("check", "Prove kernels, or show a counterexample", check);
    add_kernel_flags(command, false);
    add_shape(command);
    command.add_flag("--json", options_.json, "Print the report as JSON");
    command.add_option("--html", options_.html, "Also draw the report in this file");
  }

  void add_compile() {
    CLI::App& command = add_command("compile", "Print one stage of a kernel's code", compile);
    add_kernel_flags(command);
    command.add_option("--emit", options_.emit, "The stage; cuda or hip by default")
        ->check(CLI::IsMember({"tile", "thread", "cuda", "ptx", "cubin", "hip", "asm", "hsaco"}));
    command.add_option("--variant", options_.variant, "aligned by default")
        ->check(CLI::IsMember({"aligned", "general"}));
    command
        .add_option("--regalloc", options_.regalloc,
                    "Who allocates AMD's registers; llvm by default")
        ->check(CLI::IsMember({"llvm", "search"}));
    command.add_flag("--line-info", options_.line_info, "Point profilers at the kernel's source");
    command.add_option("-o,--output", options_.output, "Write to this file");
  }

  void add_export() {
    CLI::App& command =
        add_command("export", "Write a kernel as a C header and an object file", export_kernel);
    add_kernel_flags(command);
    command.add_option("-o,--output", options_.output, "Write this path's .h and .o")->required();
    command.add_option("--name", options_.function, "Of the C function; pavo_KERNEL by default");
  }

  void add_run() {
    CLI::App& once = add_command("run", "Run a kernel on .npy files or random data", run);
    add_launch_flags(once);
    add_assignments(once, "--output", options_.outputs, "Write a tensor to a .npy file");
    CLI::App& timed =
        add_command("bench", "Time a kernel, or a suite of operators, on a GPU", bench);
    add_launch_flags(timed);
    timed.footer(
        "In place of FILE, gemm, attention, decode, memory, moe, sparse or all times pavo.ops "
        "against its "
        "peers.\nSee `pavo bench all --help`.");
  }

  template <typename Number>
  static CLI::Option* add_number(CLI::App& command, const char* flag, Number& value, Number least,
                                 const char* description) {
    return command.add_option(flag, value, description)
        ->check(CLI::Range(least, Number{1'000'000'000}).description(""));
  }

  void add_recipe_folders(CLI::App& command) {
    command.add_option("--recipes", options_.recipes, "A folder of more recipes")
        ->allow_extra_args(false);
  }

  void add_archive(CLI::App& command) {
    command.add_option("--archive", options_.archive,
                       "The SQLite file of runs; $PAVO_ARCHIVE by default");
  }

  void add_optimize() {
    CLI::App& command =
        add_command("optimize", "Make a kernel fast, under the same contract", optimize);
    add_launch_flags(command);
    command.add_option("-o,--output", options_.output, "Write the winner to this file")->required();
    add_number(command, "--budget", options_.budget, 0.0,
               "Seconds to search for, at most; 300 by default");
    add_number<int64_t>(command, "--attempts", options_.attempts, 0, "Candidates to try, at most");
    add_number(command, "--timeout", options_.timeout, 1,
               "Seconds for one candidate; 120 by default");
    add_number(command, "--workers", options_.workers, 1, "Candidates to judge at once");
    command.add_option("--ray", options_.ray,
                       "Judge candidates on the Ray cluster at this address");
    add_recipe_folders(command);
    add_archive(command);
    command.add_flag("--resume", options_.resume,
                     "Go on with the last run of this kernel and shape");
    command.add_flag("--json", options_.json, "Print the result as JSON");

    CLI::Option* model =
        command.add_option("--model", options_.model, "openai:NAME or anthropic:NAME");
    for (CLI::Option* option : {
             command.add_option("--model-url", options_.model_url,
                                "Of another endpoint with that protocol"),
             add_assignments(command, "--model-option", options_.model_options,
                             "A field for each request, such as temperature=0.7"),
             command.add_flag("--model-only", options_.model_only, "Skip the built-in rewrites"),
             add_number<int64_t>(command, "--tokens", options_.tokens, 1,
                                 "For the whole run; a million by default"),
             add_number<int64_t>(command, "--reply-tokens", options_.reply_tokens, 1,
                                 "For one reply; 16384 by default"),
             add_number(command, "--repairs", options_.repairs, 0,
                        "Further tries at a rejected candidate; 3 by default"),
         }) {
      option->needs(model);
    }
  }

  void add_report() {
    CLI::App& command =
        add_command("report", "Draw a run of the optimiser as an HTML page", report);
    add_number<int64_t>(command, "RUN", options_.run, 1, "Its number; the last by default");
    command.add_option("-o,--output", options_.output, "pavo-report.html by default");
    command.add_flag("--list", options_.list, "List the runs instead");
    add_archive(command);
  }

  void add_recipes() {
    CLI::App& listing =
        add_command("recipes", "List the ways to make a kernel faster, or show one", recipes);
    listing.add_option("NAME", options_.topic, "Such as multicast");
    add_recipe_folders(listing);
    CLI::App& command =
        add_command("rewrite", "Apply recipes to a kernel, proving each step", rewrite);
    add_kernel_flags(command);
    command.add_option("STEP", options_.steps, "RECIPE or RECIPE:KNOB=VALUE,...")->required();
    command.add_option("-o,--output", options_.output, "Write to this file");
    add_recipe_folders(command);
  }

  CLI::App app_;
  Options options_;
  Runner runner_;
};

}  // namespace
}  // namespace pavo::cli

int main(int count, char** arguments) {
  using namespace pavo;
  try {
    cli::hand_over_to_python(std::span(arguments, count));
    return cli::Parser().execute(count, arguments);
  } catch (const UserError& error) {
    std::fputs(error.what(), stderr);
    return exit_status(needs_witness(error.finding().kind) ? Verdict::Refuted : Verdict::Invalid);
  } catch (const std::bad_alloc&) {
    std::fputs("error[resource]: out of memory\n", stderr);
    return exit_status(Verdict::Invalid);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "internal error: %s\nThis is a fault in Pavo. Please report it.\n",
                 error.what());
    return cli::internal_error_status;
  }
}
