// A discrete-event simulation of a plan, one rollout at a time. It shares the planner's costs of a
// decode step and a training step, and none of its reasoning about queues and tails.
//
// A rollout is admitted while fewer than (staleness + version + 1) * batch have been. Each team
// gets its planned share, and gives a rollout to its emptiest replica. Batches are trained on in
// the order of their admission, so none is too old and no long rollout is thrown away.
#pragma once

#include <cstdint>

#include "training/cluster/planner.h"

namespace pavo::cluster {

/// The trainer waits for its batch until `start`, trains until `trained`, and has sent its weights
/// at `published`.
struct StepTimes {
  double start = 0;
  double trained = 0;
  double published = 0;
};

/// From `time` on, a team runs so many rollouts.
struct Occupancy {
  double time = 0;
  int rollouts = 0;
};

struct Simulation {
  // Over the steps after the warm-up.
  double tokens_per_second = 0;
  double step_seconds = 0;

  int greatest_staleness = 0;
  /// The fullest that a replica's KV cache was. Past 1, an engine would have preempted a rollout.
  double peak_cache = 0;

  std::vector<StepTimes> steps;
  std::vector<std::vector<Occupancy>> teams;  ///< For the last `drawn_steps`.
};

constexpr int drawn_steps = 4;

Simulation simulate(const Plan& plan, uint64_t seed);

}  // namespace pavo::cluster
