// The reward for a kernel that is to replace another, under that one's contract.
#pragma once

#include "validate/messages.h"

namespace pavo::reward {

struct KernelReward {
  validation::Result result;  ///< With the original's time, even where both are estimates.
  double quality = 0;         ///< 1 if the verifier admits it as it does the original.
  double tests = 0;           ///< 1 if it also gives the original's outputs.
  /// For the plan: the share of the gap between the original and the roofline that it closes.
  double plan = 0;
  double code = 0;    ///< For the code: `alpha * quality + (1 - alpha) * tests`.
  double reward = 0;  ///< The mean of the two.
};

/// The reply is parsed and never executed, and its kernel is judged in a worker process. `integers`
/// are the task's dims and integer scalars. Throws a UserError if the original is at fault.
KernelReward reward_kernel(const validation::Task& task, const NamedIntegers& integers,
                           const std::string& reply, double alpha, uint64_t seed);

}  // namespace pavo::reward
