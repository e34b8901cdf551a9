// Checks a kernel against the limits of its target. Each function throws a UserError.
#pragma once

#include "lower/memory_plan.h"
#include "target/target.h"

namespace pavo::lowering {

/// Threads, clusters, the roles' registers, and instructions or types that the target lacks.
void check_resources(const tile::Kernel& kernel, const Target& target);
void check_shared_memory(const tile::Kernel& kernel, const Target& target, const MemoryPlan& plan);

/// `thread::Program::lanes`. Teams are padded to whole waves, unless the kernel can tell its
/// threads apart; then the block's last wave may be half empty.
int lanes_of(const tile::Kernel& kernel, const Target& target);

/// What each thread has when the block starts.
int registers_at_launch(const tile::Kernel& kernel, const Target& target);
/// Whether roles trade registers. They need not if every thread can have the most there is.
bool trades_registers(const tile::Kernel& kernel, const Target& target);
/// What each thread of a role, or of a block without roles, may use.
int registers_of(const tile::Kernel& kernel, const Target& target, tile::OpId role);

}  // namespace pavo::lowering
