// The cost model of generation: one copy of the model, on a tensor group, with continuous batching.
#pragma once

#include <algorithm>
#include <optional>

#include "training/cluster/problem.h"

namespace pavo::cluster {

struct Replica {
  int group = 0;
  int tensor = 1;
  int slots = 0;            ///< Rollouts that it runs at once.
  double cache_tokens = 0;  ///< What its KV cache holds.

  // In seconds.
  double overhead = 0;
  double weights = 0;   ///< To read them once.
  double compute = 0;   ///< For one rollout's token.
  double exchange = 0;  ///< For one rollout's token, within the tensor group.
  double context = 0;   ///< To attend to one cached token.
  double prefill = 0;   ///< For one prompt.

  /// A decode step. The products wait for memory or for arithmetic, whichever is slower.
  double step(double rollouts, double cached_tokens) const {
    return overhead + std::max(weights, compute * rollouts) + exchange * rollouts +
           context * cached_tokens;
  }
};

/// Empty if the weights and the cache of the longest rollout do not fit.
std::optional<Replica> make_replica(const Problem& problem, int group, int tensor);

}  // namespace pavo::cluster
