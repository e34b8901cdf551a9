// Seeded random problems, and an exhaustive search to hold the planner against.
#pragma once

#include "training/cluster/planner.h"

namespace pavo::cluster {

/// Of 2 to `most_gpus` GPUs, in up to three groups.
Problem random_problem(uint64_t seed, int most_gpus);

/// The shortest step of all trainers and all sets of replicas. Infinite if none fits.
double exhaustive_step_seconds(const Problem& problem);

}  // namespace pavo::cluster
