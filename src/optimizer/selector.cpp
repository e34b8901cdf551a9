#include "optimizer/selector.h"

#include <algorithm>
#include <cctype>

#include "optimizer/plan.h"

namespace pavo::optimizer {
namespace {

constexpr double for_a_cure = 0.3;
constexpr double untried_reward = 0.4;
/// The chance of taking each recipe in turn, from the top.
constexpr double chance = 0.6;
constexpr int64_t most_drawn = 2;

/// Where `name` first stands as a word of its own.
size_t position_in(const std::string& reply, const std::string& name) {
  const auto joins = [&](size_t at) {
    return at < reply.size() &&
           (std::isalnum(static_cast<unsigned char>(reply[at])) != 0 || reply[at] == '_');
  };
  size_t at = reply.find(name);
  while (at != std::string::npos && (joins(at - 1) || joins(at + name.size())))
    at = reply.find(name, at + 1);
  return at;
}

}  // namespace

Ranking rank_recipes(const std::vector<Recipe>& recipes, const std::set<std::string>& features,
                     const std::set<std::string>& applied, const std::string& symptoms,
                     const std::vector<Trajectory>& trajectories) {
  const auto promise = [&](const Recipe* recipe) {
    double rewards = untried_reward;
    double count = 1;
    for (const Trajectory& each : trajectories) {
      if (std::ranges::count(words_of(each.plan), recipe->name) == 0) continue;
      rewards += each.reward;
      ++count;
    }
    const auto is_seen = [&](const std::string& symptom) {
      return symptoms.find(symptom) != std::string::npos;
    };
    return rewards / count + (std::ranges::any_of(recipe->cures, is_seen) ? for_a_cure : 0);
  };
  Ranking ranking;
  for (const Recipe& recipe : recipes) {
    if (recipe.suits(features) && !recipe.only_prepares && !applied.contains(recipe.name))
      ranking.push_back(&recipe);
  }
  std::ranges::stable_sort(ranking, std::greater(), promise);
  return ranking;
}

Ranking reranked(Ranking ranking, const std::string& reply) {
  std::ranges::stable_sort(ranking, {},
                           [&](const Recipe* recipe) { return position_in(reply, recipe->name); });
  return ranking;
}

std::vector<const Recipe*> select_recipes(const Ranking& ranking, Random& random) {
  // Recipes lie in the order of their dependencies, so their addresses sort them.
  std::set<const Recipe*> chosen;
  const size_t wanted = 1 + random.below(most_drawn);
  for (const Recipe* recipe : ranking) {
    if (chosen.size() < wanted &&
        (random.fraction() < chance || (chosen.empty() && recipe == ranking.back())))
      chosen.insert(recipe);
  }
  for (size_t before = 0; before != chosen.size();) {
    before = chosen.size();
    for (const Recipe* recipe : ranking) {
      const auto needs_it = [&](const Recipe* each) {
        return std::ranges::count(each->needs, recipe->name) > 0;
      };
      if (std::ranges::any_of(chosen, needs_it)) chosen.insert(recipe);
    }
  }
  return {chosen.begin(), chosen.end()};
}

}  // namespace pavo::optimizer
