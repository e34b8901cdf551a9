// How many rollouts a replica can take in each training step, as a fluid in its steady state.
//
// Each new version of the weights admits a batch at once, so a replica's load is a sawtooth: a
// burst of young rollouts joins the long ones left from earlier bursts. Time is counted in decode
// steps, in which every rollout ages alike. If a period has n of them, the rollouts that run at
// step i are those of age i, i + n, i + 2n and so on, and the cost model says how long that takes.
//
// Two things limit the load. The slots must suffice. And the longest rollout of a batch must end in
// time to be trained on, which a fuller, and so slower, replica makes harder.
#pragma once

#include <array>

#include "training/cluster/replica.h"

namespace pavo::cluster {

struct Pace {
  double period = 0;    ///< The seconds of generation between two versions.
  double deadline = 0;  ///< From a batch's admission until all of it must be generated.
  double soonest = 0;   ///< The least time between two versions.
};

class Capacity {
 public:
  explicit Capacity(const Workload& workload);

  struct Load {
    double rollouts = 0;  ///< In each period.
    bool is_short_of_slots = false;
  };
  Load of(const Replica& replica, Pace pace) const;

 private:
  Workload workload_;
  std::array<double, 8> longest_{};  ///< Equally likely, from the least.
};

}  // namespace pavo::cluster
