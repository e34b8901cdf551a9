// Which recipes a model is asked to apply next.
#pragma once

#include <string>
#include <vector>

#include "base/random.h"
#include "optimizer/archive.h"
#include "optimizer/recipe.h"

namespace pavo::optimizer {

/// The most promising first.
using Ranking = std::vector<const Recipe*>;

/// The recipes that suit a kernel and are not among those `applied` to it, by whether they cure its
/// symptoms and by the rewards that they have earned.
Ranking rank_recipes(const std::vector<Recipe>& recipes, const std::set<std::string>& features,
                     const std::set<std::string>& applied, const std::string& symptoms,
                     const std::vector<Trajectory>& trajectories);

/// The recipes that a planner's reply names, in its order, and then the others.
Ranking reranked(Ranking ranking, const std::string& reply);

/// Draws a few, mostly from the top, adds those that they need, and orders them by dependency.
std::vector<const Recipe*> select_recipes(const Ranking& ranking, Random& random);

}  // namespace pavo::optimizer
