// Thread IR to CUDA or HIP C++ that needs no headers.
//
// The function takes `program.launch.arguments` in order, on a one-dimensional grid. A Bool or U8
// scalar is one byte, and a narrow float is its bits.
#pragma once

#include <string>

#include "ir/thread.h"
#include "target/target.h"

namespace pavo {

struct EmitOptions {
  /// Adds `#line` directives, so that profilers point at the kernel's source.
  bool line_info = false;
};

/// The name of the `extern "C"` function.
std::string entry_name(const std::string& kernel_name);

/// Shared memory is dynamic, and the cluster size is part of the function.
std::string emit_cuda(const tile::Kernel& kernel, const thread::Program& program,
                      const Target& target, const EmitOptions& options = {});

/// Shared memory is static, so that LLVM knows the occupancy when it allocates registers.
std::string emit_hip(const tile::Kernel& kernel, const thread::Program& program,
                     const Target& target, const EmitOptions& options = {});

}  // namespace pavo
