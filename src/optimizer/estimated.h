// The optimiser with nothing run: it needs no GPU, no inputs and no archive, and takes seconds.
#pragma once

#include <string>

#include "target/target.h"

namespace pavo::optimizer {

struct Estimated {
  std::string source;
  std::string plan;  ///< Empty if the file is the original.
};

/// For a kernel of fixed shapes on contiguous tensors: the built-in plan with the best estimate
/// that is proved under the same contract.
Estimated optimize_by_estimate(const std::string& source, const std::string& kernel,
                               const Target& target);

}  // namespace pavo::optimizer
