// A row-major tensor that the command line owns: read from a file, drawn at random, or fetched.
#pragma once

#include <vector>

#include "runtime/call.h"

namespace pavo::runtime {

struct HostTensor {
  /// Zeros. Throws a UserError if the machine lacks the memory.
  HostTensor(DType dtype, std::vector<int64_t> shape);

  int64_t size() const { return std::ssize(bytes) / size_in_bytes(dtype); }
  /// By row-major position.
  double at(int64_t position) const;
  void set(int64_t position, const sim::Scalar& value);
  TensorView view();

  DType dtype;
  std::vector<int64_t> shape;
  std::vector<char> bytes;
};

/// Throws a UserError, rather than let the system kill the process later.
void check_host_memory(int64_t bytes);

}  // namespace pavo::runtime
