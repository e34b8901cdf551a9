// Finds the write that a read of memory sees.
//
// In a ring of three stages that is filled two steps ahead, `xs[step % 3]` was last written
//
//   by the loop's copy at trip `step - 2`      if step >= 2,
//   by the prologue's copy at `early = step`   otherwise.
//
// Program order settles which write is the last, since the other analyses rule out races.
#pragma once

#include "verify/data/graph.h"

namespace pavo::prover::data {

struct Writer {
  const Access* write = nullptr;
  Expr when;
  /// Takes what is said of the write and its value to the element and moment of the read.
  Assignment instance;
};

struct Writers {
  /// The first whose condition holds is the one.
  std::vector<Writer> list;
  /// One always does. Otherwise the read may see what the memory held when the item began.
  bool complete = false;
};

Writers find_writers(const Scope& anywhere, const Graph& graph, const Access& read);

}  // namespace pavo::prover::data
