// Chooses which of a file's nodes to use. Each function throws a UserError if no choice will do.
#pragma once

#include "training/cluster/planner.h"

namespace pavo::cluster {

/// The fastest plan, on all the nodes or, if the links between zones cost more than they bring, on
/// those of one zone.
Plan plan_owned(const Problem& problem);

/// The fastest plan whose nodes cost at most so much an hour. Every group must have a price.
Plan plan_for_budget(const Problem& problem, double budget);

/// The cheapest plan that generates so many tokens a second. Every group must have a price.
Plan plan_for_throughput(const Problem& problem, double tokens_per_second);

}  // namespace pavo::cluster
