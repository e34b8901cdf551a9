// Tile IR to thread IR.
#pragma once

#include "ir/thread.h"
#include "target/target.h"

namespace pavo {

/// Throws a UserError of kind `resource` if the kernel does not fit the target, and of kind `type`
/// if it asks an instruction for something that it cannot do. The variants of a kernel have the
/// same layouts and shared memory, so either all compile or none does.
thread::Program lower(const tile::Kernel& kernel, const Target& target, Variant variant);

}  // namespace pavo
