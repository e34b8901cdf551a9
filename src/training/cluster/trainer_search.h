// The search over data, tensor and pipeline parallelism, for a given split of the GPUs.
#pragma once

#include "training/cluster/trainer.h"

namespace pavo::cluster {

/// For each group, the GPUs that may train. The others generate.
using Split = std::vector<int>;

/// The fastest for each way of filling a node, since a slower one may leave GPUs that make larger
/// replicas. Each may leave some of the split unused. Empty if the model fits in no way.
std::vector<Trainer> fastest_trainers(const Problem& problem, const Split& split,
                                      const BatchWork& work);

}  // namespace pavo::cluster
