// Every read and write of memory in a kernel, each as one arbitrary element.
#pragma once

#include "verify/moment.h"

namespace pavo::prover {

struct MemoryAccess {
  enum class Mode : uint8_t { Read, Write, Atomic };
  /// What carries it out: a thread at once, or an asynchronous unit at some later time.
  enum class Unit : uint8_t { Thread, CopyAsync, TmaLoad, TmaStore, Wgmma };

  tile::OpId op = tile::absent;
  tile::Memory memory;
  Mode mode = Mode::Read;
  Unit unit = Unit::Thread;
  /// Whether the hardware drops what is outside the tensor.
  bool clipped = false;

  /// The element's coordinates in the tile: fresh variables, or 0 on a unit axis.
  Exprs element;
  Exprs indices;
  /// That the operation runs at `Symbols::moment(op)`, and touches the element.
  Expr happens;
};

/// In program order.
std::vector<MemoryAccess> memory_accesses(Symbols& symbols);

}  // namespace pavo::prover
