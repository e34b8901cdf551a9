// A product whose factors are boxes, written in the form that the optimiser's rewrites know.
#pragma once

#include "graph/scope.h"

namespace pavo::graph {

/// False, with nothing written, if a factor is no box.
bool write_box_product(const Computation& group, ProductTiling tiling, Lines& lines);

}  // namespace pavo::graph
