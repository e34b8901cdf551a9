// Cuts a graph into kernels.
//
// Views and maps are computed again by each kernel that needs them. A reduction has a kernel, which
// also takes in the maps after it, as far as nothing else reads what lies between.
#pragma once

#include "graph/group.h"

namespace pavo::graph {

/// In the order of their launches. Each output is an input or the root of one group.
std::vector<Group> fuse(const Graph& graph, const std::vector<Id>& outputs);

}  // namespace pavo::graph
