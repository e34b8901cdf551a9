// Rewards, the bandit and the selector.
#include <gmock/gmock.h>

#include "optimizer/bandit.h"
#include "optimizer/prompts.h"

namespace pavo::optimizer {
namespace {

double reward(Outcome outcome, double microseconds = 0) {
  return reward_for({.outcome = outcome, .microseconds = microseconds},
                    {.microseconds = 1000, .roofline = 10});
}

TEST(Reward, RisesWithEachStageAndThenWithSpeed) {
  const std::vector<double> rewards = {reward(Outcome::Contract),    reward(Outcome::Invalid),
                                       reward(Outcome::Refuted),     reward(Outcome::Wrong),
                                       reward(Outcome::Passed, 1e9), reward(Outcome::Passed, 1000),
                                       reward(Outcome::Passed, 100), reward(Outcome::Passed, 10)};
  EXPECT_EQ(std::ranges::adjacent_find(rewards, std::greater_equal()), rewards.end());
  EXPECT_DOUBLE_EQ(reward(Outcome::Passed, 100), 0.7);
  EXPECT_DOUBLE_EQ(reward(Outcome::Passed, 1), 1);
}

const Weights no_opinion = {{"good", 0}, {"bad", 0}, {"untried", 0}};

std::vector<Observation> run_with(double offset, double good) {
  std::vector<Observation> run;
  for (int i = 0; i < 10; ++i) {
    run.insert(run.end(), {{{}, offset},
                           {{"good"}, offset + good},
                           {{"bad"}, offset + 0.2},
                           {{"good", "bad"}, offset + good + 0.2}});
  }
  return run;
}

TEST(Bandit, FindsEachWeightWhateverTheRunsOwnFactor) {
  const Weights weights = Bandit(no_opinion).weights(run_with(3, -0.1), nullptr);
  EXPECT_NEAR(weights.at("good"), -0.1, 0.01);
  EXPECT_NEAR(weights.at("bad"), 0.2, 0.01);
  EXPECT_NEAR(weights.at("untried"), 0, 1e-9);
}

TEST(Bandit, ExploresOnlyWhatItIsUnsureOf) {
  const Bandit bandit(no_opinion);
  Random random(0);
  int bad = 0;
  int untried = 0;
  for (int draw = 0; draw < 200; ++draw) {
    const Weights weights = bandit.weights(run_with(0, -0.1), &random);
    bad += weights.at("bad") < 0 ? 1 : 0;
    untried += weights.at("untried") < 0 ? 1 : 0;
  }
  EXPECT_EQ(bad, 0);
  EXPECT_NEAR(untried, 100, 30);
}

TEST(Bandit, AnEarlierRunCountsUntilThisOneDisagrees) {
  Bandit bandit(no_opinion);
  bandit.learn_from_earlier(run_with(-2, -0.1));
  EXPECT_LT(bandit.weights({}, nullptr).at("good"), -0.04);
  EXPECT_GT(bandit.weights(run_with(1, 0.1), nullptr).at("good"), 0.05);
}

std::vector<std::string> names_of(const std::vector<const Recipe*>& recipes) {
  std::vector<std::string> names;
  for (const Recipe* recipe : recipes) names.push_back(recipe->name);
  return names;
}

TEST(Selector, RanksByFitSymptomAndRewardAndOrdersByNeed) {
  const std::vector<Recipe> recipes = load_recipes({});
  const std::set<std::string> features = {"hopper", "product"};
  const Ranking ranking = rank_recipes(recipes, features, {"tiling"}, "bank conflicts", {});
  EXPECT_EQ(ranking[0]->name, "swizzle");
  for (const char* unfit : {"tiling", "softmax_overlap", "warps", "flatten"})
    EXPECT_THAT(names_of(ranking), testing::Not(testing::Contains(unfit)));
  const Trajectory failed{.plan = "swizzle", .reward = -1};
  EXPECT_EQ(rank_recipes(recipes, features, {}, "bank conflicts", {failed}).back()->name,
            "swizzle");

  const Ranking chosen = reranked(ranking, "1. `tma_roles`\n2. split_k, not my_swizzle");
  EXPECT_THAT(names_of({chosen[0], chosen[1]}), testing::ElementsAre("tma_roles", "split_k"));
  Random random(0);
  std::map<std::string, int> draws;
  for (int draw = 0; draw < 200; ++draw)
    ++draws[join(names_of(select_recipes(chosen, random)), " ")];
  EXPECT_GT(draws["swizzle tensor_cores tma_roles"], 40);
  EXPECT_GT(draws.size(), 4);
}

TEST(Reply, TheLastBlockThatDefinesTheKernelCounts) {
  EXPECT_EQ(
      code_in("a\n```python\ndef k(): 1\n```\n  ```\n  def k():\n      2\n  ```\n```\nk()\n```",
              "k"),
      "def k():\n    2\n");
  EXPECT_EQ(code_in("def k(): 1", "k"), "def k(): 1\n");
  EXPECT_EQ(code_in("```python\ndef k(): 1\n", "k"), std::nullopt);
  EXPECT_EQ(code_in("I cannot.", "k"), std::nullopt);
}

}  // namespace
}  // namespace pavo::optimizer
