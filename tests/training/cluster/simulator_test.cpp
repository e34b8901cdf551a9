#include "training/cluster/simulator.h"

#include <gtest/gtest.h>

#include "training/cluster/problems.h"

namespace pavo::cluster {
namespace {

TEST(ClusterSimulator, BearsOutThePredictionAndKeepsTheBound) {
  int fitting = 0;
  for (uint64_t seed = 1000; seed < 1120; ++seed) {
    const std::optional<Plan> plan = plan_fleet(random_problem(seed, seed < 1100 ? 8 : 48));
    if (!plan) continue;
    ++fitting;
    const Simulation simulation = simulate(*plan, seed);
    EXPECT_NEAR(plan->tokens_per_second() / simulation.tokens_per_second, 1, 0.1) << seed;
    EXPECT_LE(simulation.greatest_staleness, plan->problem.workload.staleness) << seed;
  }
  EXPECT_GT(fitting, 100);
}

TEST(ClusterSimulator, TakesTurnsWithoutStaleness) {
  constexpr int64_t length = 100;
  Problem problem = random_problem(1, 8);
  problem.workload = {.batch = 4, .prompt = 10, .staleness = 0, .reward_seconds = 3};
  problem.workload.lengths = std::make_shared<Lengths>(Lengths::observed({&length, 1}));
  const Replica replica{
      .slots = 2, .cache_tokens = 1000, .overhead = 0.01, .weights = 0.02, .prefill = 0.5};
  const Plan plan{
      problem, {.stages = {{.layers = problem.model.layers}}}, {{{replica, 1, {.rollouts = 4}}}}};

  // Two slots take the batch in two turns.
  const double generating = 4 * replica.prefill + 2 * length * 0.03;
  const double training = step_seconds(problem, plan.trainer, expected_work(problem.workload));
  const Simulation simulation = simulate(plan, 0);
  EXPECT_NEAR(simulation.step_seconds, generating + 3 + training + plan.transfer_seconds(), 1e-6);
  EXPECT_EQ(simulation.greatest_staleness, 0);
}

TEST(ClusterSimulator, ALongerTailCostsTimeAtTheSameMean) {
  Problem problem = random_problem(1, 8);
  problem.workload.staleness = 0;
  const auto speed = [&](std::vector<int64_t> lengths) {
    problem.workload.lengths = std::make_shared<Lengths>(Lengths::observed(lengths));
    const std::optional<Plan> plan = plan_fleet(problem);
    return plan ? simulate(*plan, 0).tokens_per_second : 0;
  };
  EXPECT_GT(speed({1000}), 1.2 * speed({100, 100, 100, 100, 4600}));
}

}  // namespace
}  // namespace pavo::cluster
