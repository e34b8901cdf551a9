// The `pavo` command: its flags, and what becomes of an error.
#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>

#include "cli/json.h"
#include "cli/options.h"
#include "cli/suites.h"
#include "pipeline/identity.h"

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
    add_run();
    add_optimize();
    add_command("explain", "Describe a kind of finding, with a wrong and a right kernel", explain)
        .add_option("KIND", options_.kind, "Such as race; leave it out for a list");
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
    if (action_ != nullptr) return action_(options_);
    std::fputs(app_.help().c_str(), stderr);
    return exit_status(Verdict::Invalid);
  }

 private:
  using Action = int (*)(const Options&);

  CLI::App& add_command(const char* name, const char* description, Action action) {
    return *app_.add_subcommand(name, description)->callback([this, action] { action_ = action; });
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
    command.add_option("--target", options_.target, "sm_90a or sm_80");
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
    command.add_option("--device", options_.device, "cpu, cuda or cuda:N; a GPU if there is one");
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
    command.add_option("--emit", options_.emit, "The stage; cuda by default")
        ->check(CLI::IsMember({"tile", "thread", "cuda", "ptx", "cubin"}));
    command.add_option("--variant", options_.variant, "aligned by default")
        ->check(CLI::IsMember({"aligned", "general"}));
    command.add_flag("--line-info", options_.line_info, "Point profilers at the kernel's source");
    command.add_option("-o,--output", options_.output, "Write to this file");
  }

  void add_run() {
    CLI::App& once = add_command("run", "Run a kernel on .npy files or random data", run);
    add_launch_flags(once);
    add_assignments(once, "--output", options_.outputs, "Write a tensor to a .npy file");
    CLI::App& timed =
        add_command("bench", "Time a kernel, or a suite of operators, on a GPU", bench);
    add_launch_flags(timed);
    timed.footer(
        "In place of FILE, gemm, attention, decode, memory or all times pavo.ops against its "
        "peers.\nSee `pavo bench all --help`.");
  }

  void add_optimize() {
    CLI::App& command = add_command("optimize", "Search a kernel's pv.Const choices", optimize);
    add_launch_flags(command);
    command.add_option("--budget", options_.budget, "Seconds to search for; 60 by default")
        ->check(CLI::Range(0.0, 1e9).description(""));
    command.add_option("-o,--output", options_.output, "Write the winner to this file")->required();
  }

  CLI::App app_;
  Options options_;
  Action action_ = nullptr;
};

}  // namespace
}  // namespace pavo::cli

int main(int count, char** arguments) {
  using namespace pavo;
  try {
    cli::hand_over_suite(std::span(arguments, count));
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
