// Writes an allocation into machine IR, as LLVM's own rewriter would, so that llc can go on from
// there.
#pragma once

#include "regalloc/allocation.h"
#include "regalloc/mir.h"

namespace pavo::regalloc {

/// The text that takes the place of `kernel.document.text`. The allocation must have been verified.
std::string apply_allocation(const MachineKernel& kernel, const Allocation& allocation);

/// The physical vector registers that an operand has, or comes to have. None if it is of another
/// kind, or has not been given any.
std::optional<mir::Run> registers_of(const MachineKernel& kernel, const Allocation& allocation,
                                     const mir::Operand& operand, int line);

}  // namespace pavo::regalloc
