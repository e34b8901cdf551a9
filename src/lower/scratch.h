// Moves tiles between the threads of a role copy, through shared memory of the compiler's own.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

struct Exchange {
  Held tile;
  tile::Shape shape;
  /// What this thread wants. A point outside the shape gives 0.
  Points points;
};

/// The registers that each exchange asked for. Every thread of the copy must take part.
std::vector<Regs> run_exchanges(Context& context, const std::vector<Exchange>& exchanges);

}  // namespace pavo::lowering
