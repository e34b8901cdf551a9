#include "cli/training/cluster_report.h"

#include <map>

#include "base/text.h"

namespace pavo::cli {
namespace {

using cluster::Plan;

std::string describe_nodes(const Plan& plan) {
  const cluster::Fleet& fleet = plan.problem.fleet;
  std::string report = "nodes\n";
  for (int place = 0; place < static_cast<int>(fleet.groups.size()); ++place) {
    const GroupUse use = use_of(plan, place);
    report += text("  {} of {} x {}: {} GPUs train, {} generate{}\n", fleet.groups[place].nodes,
                   fleet.groups[place].gpus, group_name(fleet, place), use.training, use.generating,
                   use.idle > 0 ? text(", {} idle", use.idle) : "");
  }
  return report;
}

std::string describe_trainer(const Plan& plan) {
  const cluster::Trainer& trainer = plan.trainer;
  std::string report =
      text("training: {:.1f} s a step, data parallel {}\n", trainer.seconds, trainer.data);
  for (size_t place = 0; place < trainer.stages.size(); ++place) {
    const cluster::Stage& stage = trainer.stages[place];
    report += text("  stage {}: {}, tensor parallel {}, {} layers, {:.0f} GB a GPU\n", place + 1,
                   group_name(plan.problem.fleet, stage.group), stage.tensor, stage.layers,
                   cluster::stage_bytes(plan.problem, trainer, place) / 1e9);
  }
  return report;
}

std::string describe_generators(const Plan& plan) {
  std::string report = "generation\n";
  for (const cluster::Team& team : plan.generators.teams) {
    report += text("  {}: {:.0f}% of the rollouts, at most {} at once in each\n",
                   team_name(plan.problem.fleet, team), 100 * plan.generators.share(team),
                   team.replica.slots);
  }
  return report;
}

}  // namespace

std::string_view bottleneck(const Plan& plan) {
  if (plan.transfer_seconds() > plan.generators.period) return "transfer";
  if (plan.generators.period == plan.trainer.seconds) return "training";
  const cluster::Workload& workload = plan.problem.workload;
  if (2 * workload.reward_seconds > (workload.staleness + 1) * plan.step_seconds()) return "reward";
  double short_of_slots = 0;
  for (const cluster::Team& team : plan.generators.teams)
    short_of_slots += team.load.is_short_of_slots ? plan.generators.share(team) : 0;
  return short_of_slots >= 0.5 ? "generation" : "staleness";
}

GroupUse use_of(const Plan& plan, int group) {
  GroupUse use{plan.trainer.gpus_of(group)};
  for (const cluster::Team& team : plan.generators.teams)
    use.generating += team.replica.group == group ? team.count * team.replica.tensor : 0;
  use.idle = plan.problem.fleet.groups[group].all_gpus() - use.training - use.generating;
  return use;
}

std::string group_name(const cluster::Fleet& fleet, int group) {
  const std::string& card = fleet.groups[group].card.name;
  const auto has_card = [&](const cluster::Group& each) { return each.card.name == card; };
  return std::ranges::count_if(fleet.groups, has_card) > 1 ? text("{} (#{})", card, group + 1)
                                                           : card;
}

std::string team_name(const cluster::Fleet& fleet, const cluster::Team& team) {
  return text("{} replica{} of {} x {}", team.count, team.count == 1 ? "" : "s",
              team.replica.tensor, group_name(fleet, team.replica.group));
}

std::string describe(const Plan& plan, const cluster::Simulation& simulation) {
  static const std::map<std::string_view, std::string_view> causes = {
      {"training", "rollouts wait for the trainer"},
      {"generation", "the replicas are full"},
      {"staleness", "each batch waits for its longest rollout, and no more may start"},
      {"reward", "each batch waits to be scored, and no more may start"},
      {"transfer", "most of a step goes to sending weights"},
  };
  std::string report =
      text("predicted: {:.0f} tokens/s, {:.1f} s a step, of which {:.1f} s sends weights\n",
           plan.tokens_per_second(), plan.step_seconds(), plan.transfer_seconds());
  report +=
      text("simulated: {:.0f} tokens/s, {:.1f} s a step, staleness at most {}\n",
           simulation.tokens_per_second, simulation.step_seconds, simulation.greatest_staleness);
  if (const std::optional<double> price = plan.problem.fleet.price())
    report +=
        text("cost: {:.2f} an hour, {:.3f} a step\n", *price, *price * plan.step_seconds() / 3600);
  report += text("bottleneck: {}; {}\n", bottleneck(plan), causes.at(bottleneck(plan)));
  if (simulation.peak_cache > 1) {
    report += text(
        "a KV cache peaked at {:.0f}% of its size; an engine would preempt, which is not "
        "counted\n",
        100 * simulation.peak_cache);
  }
  return report + "\n" + describe_nodes(plan) + describe_trainer(plan) + describe_generators(plan) +
         "\n" + timeline_text(plan, simulation);
}

}  // namespace pavo::cli
