// Plans one fleet: which GPUs train and which generate, and how each side is laid out.
#pragma once

#include "training/cluster/generators.h"

namespace pavo::cluster {

struct Plan {
  Problem problem;  ///< Its fleet is the nodes that the plan is for.
  Trainer trainer;
  Generators generators;

  double transfer_seconds() const { return problem.transfer_seconds(); }
  double step_seconds() const { return generators.period + transfer_seconds(); }
  double tokens_per_second() const { return problem.workload.tokens() / step_seconds(); }
};

/// Empty if the fleet cannot hold a trainer and a replica at once.
std::optional<Plan> plan_fleet(const Problem& problem);

/// Throws a UserError that says which side does not fit, and by how much.
[[noreturn]] void refuse_unfit(const Problem& problem);

}  // namespace pavo::cluster
