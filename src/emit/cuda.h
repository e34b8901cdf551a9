// Thread IR to CUDA C++ that needs no headers.
#pragma once

#include <string>

#include "ir/thread.h"
#include "target/target.h"

namespace pavo {

struct CudaOptions {
  /// Adds `#line` directives, so that profilers point at the kernel's source.
  bool line_info = false;
};

/// The name of the `extern "C"` function that `emit_cuda` defines.
std::string cuda_entry_name(const std::string& kernel_name);

/// The function takes `program.launch.arguments` in order, on a one-dimensional grid. A Bool or U8
/// scalar is one byte, and a narrow float is its bits. Shared memory is dynamic, and the cluster
/// size is part of the function.
std::string emit_cuda(const tile::Kernel& kernel, const thread::Program& program,
                      const Target& target, const CudaOptions& options = {});

}  // namespace pavo
