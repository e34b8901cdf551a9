// Proves a kernel for every shape that its contract admits, or refutes it with a replayed witness.
#pragma once

#include <functional>

#include "ir/thread.h"
#include "target/target.h"
#include "verify/report.h"

namespace pavo {

struct VerifyOptions {
  /// Fixes these dims and integer scalars. If that leaves nothing free, a run of the simulator
  /// decides what the prover cannot.
  NamedIntegers shape;
  /// For a launch of a program: adds to a witness the integers that the launches before it compute.
  /// Returns false if it cannot.
  std::function<bool(Witness&)> run_earlier_launches;
};

/// `program` is the kernel's General variant, on which witnesses are replayed.
Report verify(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
              const VerifyOptions& options = {});

}  // namespace pavo
