// Neighbouring axes that all of a group walks in order become one, and so do those of its tensors.
//
// Rows of 126 elements fill neither tiles nor vectors, but an image of 126 * 126 does.
#pragma once

#include "graph/group.h"

namespace pavo::graph {

Group merge_axes(Group group);

}  // namespace pavo::graph
