// Reads LLVM's own allocation off the machine IR on either side of its rewriter.
//
// LLVM does not print its map. But the rewriter changes no instruction's place or operands, except
// that it drops copies onto themselves and reorders bundles of copies. So the other instructions
// give most values their registers, and the copies between them give the rest.
#pragma once

#include "regalloc/allocation.h"
#include "regalloc/mir.h"

namespace pavo::regalloc {

/// Throws a UserError unless the map that it finds turns the one's copies into the other's.
Allocation recover_allocation(const MachineKernel& before, const mir::Document& after);

}  // namespace pavo::regalloc
