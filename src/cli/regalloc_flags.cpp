// The flags of `pavo regalloc`, and what it writes as JSON.
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "cli/regalloc.h"
#include "cli/subcommands.h"
#include "regalloc/normal_text.h"
#include "regalloc/occupancy.h"
#include "regalloc/scan.h"

namespace pavo::cli {
namespace {

using Json = nlohmann::ordered_json;
using namespace regalloc;

constexpr int format_version = 1;

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace) + "\n";
}

Json json_of(const runtime::AmdResources& taken) {
  return {{"vector", taken.vector_registers},
          {"accumulator", taken.accumulator_registers},
          {"total", taken.total_vector_registers},
          {"scratch_bytes", taken.scratch_bytes},
          {"occupancy", taken.occupancy}};
}

Json json_of(const Function& function, const Violation& violation) {
  Json values = Json::array({function.values[violation.value].name});
  if (violation.other) values.push_back(function.values[*violation.other].name);
  const int line = violation.instruction->line;
  const bool has_place = violation.kind != Violation::Kind::Missing;
  return {{"kind", name(violation.kind)},
          {"message", describe(function, violation, Naming::Source)},
          {"values", values},
          {"register", has_place ? Json(name(violation.place)) : Json()},
          {"line", line},
          {"instruction", trimmed(function.source->line(line))}};
}

Json json_of(const Function& function, const AllocationReport& report) {
  const Outcome& outcome = report.outcome;
  Json json = {{"source", report.source},
               {"verified", outcome.allocation.has_value()},
               {"attempts", outcome.attempts},
               {"violations", Json::array()}};
  for (const Violation& violation : report.violations)
    json["violations"].push_back(json_of(function, violation));
  if (!outcome.failure.empty()) json["failure"] = outcome.failure;
  if (report.verifier_seconds) json["verifier_seconds"] = *report.verifier_seconds;
  if (outcome.allocation) {
    const PerBank<int> used = registers_used(function.machine, *outcome.allocation);
    json["registers"] = {{"vector", used[Bank::Vector]},
                         {"accumulator", used[Bank::Accumulator]},
                         {"predicate", used[Bank::Predicate]},
                         {"waves", waves_allowed(function, used)}};
  }
  if (report.comparison) {
    const Comparison::Kernel& kernel = report.comparison->kernels[0];
    json["ours"] = kernel.ours ? json_of(*kernel.ours) : Json();
    json["llvm"] = json_of(kernel.llvm);
    json["kept"] = kernel.keeps_ours ? "ours" : "llvm";
    if (!kernel.remark.empty()) json["remark"] = kernel.remark;
  }
  return json;
}

}  // namespace

std::string to_json(const Function& function, const std::vector<AllocationReport>& reports) {
  Json allocations = Json::array();
  for (const AllocationReport& report : reports) allocations.push_back(json_of(function, report));
  return dump({{"version", format_version},
               {"kernel", function.name},
               {"machine", function.machine.name},
               {"values", function.values.size()},
               {"allocations", allocations}},
              2);
}

std::string training_pair(const Function& function, const Allocation& allocation) {
  const auto message = [](const char* role, std::string_view content) {
    return Json{{"role", role}, {"content", content}};
  };
  return dump(
      {{"version", format_version},
       {"kernel", function.name},
       {"messages",
        {message("system", explanation_of_normal_text()), message("user", normal_text(function)),
         message("assistant", print(function, allocation, Naming::Normal))}}},
      -1);
}

Runner declare_regalloc(CLI::App& command) {
  const auto options = std::make_shared<RegallocOptions>();
  const CLI::Validator positive = CLI::Range(1, 1'000'000'000).description("");
  command.add_option("FILE", options->file, "A .mir, .ll, .hip or .ptx file")->required();
  command.add_option("--kernel", options->kernel, "Which of the file's kernels");
  command.add_option("--emit", options->emit, "What to print; a report by default")
      ->check(CLI::IsMember({"report", "input", "normal", "allocation", "mir", "asm"}));
  command.add_option("-o,--output", options->output, "Write to this file");
  command.add_flag("--json", options->json, "Print the report as JSON");
  command.add_option("--export", options->pairs,
                     "Add what is verified to this file of training pairs");

  CLI::Option* given =
      command.add_option("--verify", options->allocations, "Check the allocation in this file")
          ->allow_extra_args(false);
  CLI::Option* proposer = command
                              .add_option("--proposer", options->proposer,
                                          "Whose allocation to check; the search's by default")
                              ->check(CLI::IsMember({"search", "llvm"}))
                              ->excludes(given);
  CLI::Option* model =
      command.add_option("--model", options->model, "Let openai:NAME or anthropic:NAME propose")
          ->excludes(given, proposer);
  for (CLI::Option* option : {
           command.add_option("--model-url", options->model_url,
                              "Of another endpoint with that protocol"),
           command
               .add_option("--model-option", options->model_options,
                           "A field for each request, such as temperature=0.7")
               ->type_name("NAME=VALUE")
               ->allow_extra_args(false),
           command
               .add_option("--reply-tokens", options->reply_tokens,
                           "For one reply; 16384 by default")
               ->check(positive),
           command
               .add_option("--attempts", options->attempts,
                           "Proposals to ask for, at most; 5 by default")
               ->check(positive),
       }) {
    option->needs(model);
  }
  return [options] { return run_regalloc(*options); };
}

}  // namespace pavo::cli
