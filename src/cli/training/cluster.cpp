// `pavo cluster`: its flags and its JSON.
#include <CLI/CLI.hpp>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "cli/options.h"
#include "cli/subcommands.h"
#include "cli/training/cluster_report.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "training/cluster/files.h"
#include "training/cluster/frameworks.h"
#include "training/cluster/renting.h"

namespace pavo::cli {
namespace {

using Json = nlohmann::ordered_json;

struct Request {
  std::string file;
  std::string timeline;
  std::string framework;
  double budget = 0;
  double throughput = 0;
  uint64_t seed = 0;
  bool json = false;
  bool whole_copies = false;
};

Json nodes_json(const cluster::Plan& plan) {
  Json nodes = Json::array();
  for (const cluster::Group& group : plan.problem.fleet.groups) {
    const GroupUse use = use_of(plan, static_cast<int>(nodes.size()));
    nodes.push_back({{"card", group.card.name},
                     {"zone", group.zone},
                     {"gpus", group.gpus},
                     {"count", group.nodes},
                     {"training", use.training},
                     {"generating", use.generating},
                     {"idle", use.idle}});
  }
  return nodes;
}

Json training_json(const cluster::Plan& plan) {
  Json stages = Json::array();
  for (const cluster::Stage& stage : plan.trainer.stages) {
    const double bytes = cluster::stage_bytes(plan.problem, plan.trainer, stages.size());
    stages.push_back({{"nodes", stage.group},
                      {"tensor", stage.tensor},
                      {"layers", stage.layers},
                      {"bytes", std::llround(bytes)}});
  }
  return {{"seconds", plan.trainer.seconds}, {"data", plan.trainer.data}, {"stages", stages}};
}

Json generation_json(const cluster::Plan& plan) {
  Json teams = Json::array();
  for (const cluster::Team& team : plan.generators.teams) {
    teams.push_back({{"nodes", team.replica.group},
                     {"tensor", team.replica.tensor},
                     {"replicas", team.count},
                     {"slots", team.replica.slots},
                     {"share", plan.generators.share(team)}});
  }
  return teams;
}

std::string as_json(const cluster::Plan& plan, const cluster::Simulation& simulation) {
  const std::optional<double> price = plan.problem.fleet.price();
  const cluster::Workload& workload = plan.problem.workload;
  const Json report = {
      {"version", 1},
      {"whole_copies", plan.problem.has_whole_copies},
      {"batch", workload.batch},
      {"group_size", workload.group_size},
      {"staleness", workload.staleness},
      {"most_tokens", workload.lengths->most()},
      {"tokens_per_second", plan.tokens_per_second()},
      {"step_seconds", plan.step_seconds()},
      {"transfer_seconds", plan.transfer_seconds()},
      {"cost_per_hour", price ? Json(*price) : Json()},
      {"cost_per_step", price ? Json(*price * plan.step_seconds() / 3600) : Json()},
      {"bottleneck", bottleneck(plan)},
      {"nodes", nodes_json(plan)},
      {"training", training_json(plan)},
      {"generation", generation_json(plan)},
      {"simulated",
       {{"tokens_per_second", simulation.tokens_per_second},
        {"step_seconds", simulation.step_seconds},
        {"greatest_staleness", simulation.greatest_staleness},
        {"peak_cache", simulation.peak_cache}}},
  };
  return report.dump(2) + "\n";
}

int plan(const Request& request) {
  cluster::Problem problem =
      cluster::read_problem(request.file, request.budget > 0 || request.throughput > 0);
  problem.has_whole_copies = request.whole_copies;
  if (request.whole_copies) problem.training_tensor = problem.replica_tensor = 1;
  for (const std::string& input : {request.file, problem.model_path}) {
    if (runtime::same_file(input, request.timeline))
      runtime::refuse(text("--timeline would replace `{}`", input));
  }
  std::optional<runtime::PendingFile> picture;
  if (!request.timeline.empty()) picture.emplace(request.timeline);
  cluster::Plan plan = request.budget > 0 ? cluster::plan_for_budget(problem, request.budget)
                       : request.throughput > 0
                           ? cluster::plan_for_throughput(problem, request.throughput)
                           : cluster::plan_owned(problem);
  if (!request.framework.empty()) plan = cluster::with_uniform_tensors(plan);
  const cluster::Simulation simulation = cluster::simulate(plan, request.seed);
  if (picture) {
    picture->write(timeline_svg(plan, simulation));
    picture->commit();
  }
  if (request.framework.empty()) {
    print(request.json ? as_json(plan, simulation) : describe(plan, simulation));
    return 0;
  }
  // The settings cannot say which cards take which side, so the plan goes with them.
  std::fputs(describe(plan, simulation).c_str(), stderr);
  const auto settings =
      request.framework == "areal" ? cluster::areal_settings : cluster::verl_settings;
  print(join(settings(plan), "\n") + "\n");
  return 0;
}

/// For `pavo cluster profile`: on one GPU of the first nodes, the seconds of a training step, and
/// of a decode step of the whole batch with its prompts cached.
int predict(const Request& request) {
  const cluster::Problem problem = cluster::read_problem(request.file, false);
  const cluster::Workload& workload = problem.workload;
  const std::optional<cluster::Replica> replica = cluster::make_replica(problem, 0, 1);
  if (!replica) cluster::refuse_unfit(problem);
  const cluster::Trainer trainer{.stages = {{.layers = problem.model.layers}}};
  print(text("{} {}\n", cluster::step_seconds(problem, trainer, cluster::expected_work(workload)),
             replica->step(workload.batch, 1.0 * workload.batch * workload.prompt)));
  return 0;
}

}  // namespace

Runner declare_cluster(CLI::App& parent) {
  const auto request = std::make_shared<Request>();
  const CLI::Validator positive(
      [](const std::string& written) {
        return std::strtod(written.c_str(), nullptr) > 0 ? "" : "it must be a positive number";
      },
      "");
  parent.require_subcommand(1);
  CLI::App& command = *parent.add_subcommand("plan", "Choose which GPUs train and which generate");
  command.add_option("FILE", request->file, "The cluster's TOML file")->required();
  CLI::Option* budget =
      command.add_option("--budget", request->budget, "Rent the fastest nodes for so much an hour")
          ->check(positive);
  command
      .add_option("--target-throughput", request->throughput,
                  "Rent the cheapest nodes that generate so many tokens a second")
      ->check(positive)
      ->excludes(budget);
  command.add_option("--timeline", request->timeline, "Draw the simulation in this SVG file");
  command.add_option("--seed", request->seed, "Of the simulated lengths; 0 by default");
  command.add_flag("--whole-copies", request->whole_copies,
                   "Keep the whole model on each GPU, as `pavo train` does");
  CLI::Option* json = command.add_flag("--json", request->json, "Print the plan as JSON");
  command.add_option("--export", request->framework, "Print the plan as a framework's settings")
      ->check(CLI::IsMember({"areal", "verl"}))
      ->excludes(json);
  parent.add_subcommand("profile", "Measure this machine's GPU for the cost model");
  // An empty group hides it.
  parent.add_subcommand("predict")->group("")->add_option("FILE", request->file)->required();
  return [request, &command] { return command.parsed() ? plan(*request) : predict(*request); };
}

}  // namespace pavo::cli
