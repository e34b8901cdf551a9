// Layout inference.
//
// Tensor-core results and pinned tiles choose first, then the other tiles from the largest down, a
// global load before its peers. Each choice spreads to every tile that can then be used without
// moving data between threads. Where two choices meet, the lowering converts through shared memory,
// so any assignment is correct and this one only aims to be fast.
#pragma once

#include "algebra/layout.h"
#include "ir/launch.h"
#include "lower/needs.h"
#include "target/target.h"

namespace pavo::lowering {

struct Layouts {
  std::vector<Layout> of_value;
  /// For a Store, Atomic or CopyAsync: which thread moves which element.
  std::vector<Layout> of_op;
};

Layouts assign_layouts(const tile::Kernel& kernel, const Target& target, Variant variant,
                       const Forms& forms, const Needs& needs);

}  // namespace pavo::lowering
