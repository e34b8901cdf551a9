// What `pavo cluster plan` says about a plan.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "training/cluster/simulator.h"

namespace pavo::cli {

/// "training", "generation", "staleness" or "transfer".
std::string_view bottleneck(const cluster::Plan& plan);

struct GroupUse {
  int training = 0;
  int generating = 0;
  int idle = 0;
};
GroupUse use_of(const cluster::Plan& plan, int group);

/// The cards' name, and what else tells the group from others with those cards.
std::string group_name(const cluster::Fleet& fleet, int group);
std::string team_name(const cluster::Fleet& fleet, const cluster::Team& team);

std::string describe(const cluster::Plan& plan, const cluster::Simulation& simulation);

/// The last steps of the simulation.
std::string timeline_text(const cluster::Plan& plan, const cluster::Simulation& simulation);
std::string timeline_svg(const cluster::Plan& plan, const cluster::Simulation& simulation);

}  // namespace pavo::cli
