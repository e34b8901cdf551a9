#include "training/cluster/planner.h"

#include <gtest/gtest.h>

#include <cmath>

#include "training/cluster/frameworks.h"
#include "training/cluster/problems.h"
#include "training/cluster/renting.h"

namespace pavo::cluster {
namespace {

TEST(Planner, IsWithinTwoPercentOfExhaustiveSearch) {
  int fitting = 0;
  for (uint64_t seed = 1000; seed < 1150; ++seed) {
    const Problem problem = random_problem(seed, 8);
    const double least = exhaustive_step_seconds(problem);
    const std::optional<Plan> plan = plan_fleet(problem);
    ASSERT_EQ(plan.has_value(), std::isfinite(least)) << "seed " << seed;
    if (!plan) continue;
    ++fitting;
    EXPECT_NEAR(plan->step_seconds() / least, 1, 0.02) << "seed " << seed;
  }
  EXPECT_GT(fitting, 100);
}

void expect_sound(const Plan& plan) {
  const Problem& problem = plan.problem;
  std::vector<int> used;
  for (int group = 0; group < static_cast<int>(problem.fleet.groups.size()); ++group)
    used.push_back(plan.trainer.gpus_of(group));
  int layers = 0;
  for (size_t place = 0; place < plan.trainer.stages.size(); ++place) {
    const Stage& stage = plan.trainer.stages[place];
    const Group& group = problem.fleet.groups[stage.group];
    layers += stage.layers;
    EXPECT_LE(stage.tensor, group.gpus);
    EXPECT_LE(stage_bytes(problem, plan.trainer, place), usable_memory * group.card.memory);
  }
  EXPECT_EQ(layers, problem.model.layers);
  for (const Team& team : plan.generators.teams)
    used[team.replica.group] += team.count * team.replica.tensor;
  for (size_t group = 0; group < used.size(); ++group)
    EXPECT_LE(used[group], problem.fleet.groups[group].all_gpus());
  EXPECT_GE(plan.generators.capacity(), problem.workload.batch);
}

TEST(Planner, UsesEachGpuOnceAndFitsInItsMemory) {
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    expect_sound(plan_owned(random_problem(seed, seed < 11 ? 64 : 1024)));
  }
}

TEST(Planner, ExportsOneSizeOfTensorGroupForEachSide) {
  int changed = 0;
  for (uint64_t seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Plan free = plan_owned(random_problem(seed, 24));
    const Plan plan = with_uniform_tensors(free);
    expect_sound(plan);
    changed += plan.problem.replica_tensor.has_value();
    for (const Stage& stage : plan.trainer.stages)
      EXPECT_EQ(stage.tensor, plan.trainer.stages[0].tensor);
    for (const Team& team : plan.generators.teams)
      EXPECT_EQ(team.replica.tensor, plan.generators.teams[0].replica.tensor);
  }
  EXPECT_GT(changed, 0);
}

/// The fastest of every choice of nodes that costs at most so much.
double best_speed_within(const Problem& problem, double budget) {
  double best = 0;
  std::vector<int> nodes(problem.fleet.groups.size(), 0);
  while (true) {
    size_t group = 0;
    while (group < nodes.size() && ++nodes[group] > problem.fleet.groups[group].nodes)
      nodes[group++] = 0;
    if (group == nodes.size()) return best;
    Problem part = problem;
    part.fleet = problem.fleet.part(nodes);
    if (part.fleet.price() > budget) continue;
    if (const std::optional<Plan> plan = plan_fleet(part))
      best = std::max(best, plan->tokens_per_second());
  }
}

TEST(Renting, ComesCloseToTheBestChoiceOfNodes) {
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    const Problem problem = random_problem(seed, 32);
    const double budget = 0.7 * problem.fleet.price().value_or(0);
    const double best = best_speed_within(problem, budget);
    if (best == 0) continue;
    const Plan fastest = plan_for_budget(problem, budget);
    EXPECT_LE(fastest.problem.fleet.price(), budget);
    EXPECT_GE(fastest.tokens_per_second(), 0.98 * best);

    const Plan cheapest = plan_for_throughput(problem, 0.9 * best);
    EXPECT_GE(cheapest.tokens_per_second(), 0.9 * best);
    EXPECT_LE(cheapest.problem.fleet.price(), budget);
  }
}

}  // namespace
}  // namespace pavo::cluster
