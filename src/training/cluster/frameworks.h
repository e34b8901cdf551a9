// A plan as the settings of AReaL or verl: overrides for Hydra, which both read.
#pragma once

#include "training/cluster/planner.h"

namespace pavo::cluster {

/// Both frameworks have one size of tensor group for training, and one for generation. This is the
/// fastest such plan for the same nodes. Throws a UserError if none fits.
Plan with_uniform_tensors(const Plan& plan);

/// Of a plan with uniform tensor groups.
std::vector<std::string> areal_settings(const Plan& plan);
std::vector<std::string> verl_settings(const Plan& plan);

}  // namespace pavo::cluster
