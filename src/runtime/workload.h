// The inputs of a run from the command line: what the user gave, and random data for the rest.
#pragma once

#include <optional>
#include <vector>

#include "runtime/host_tensor.h"
#include "runtime/signature.h"

namespace pavo::runtime {

struct Workload {
  NamedIntegers dims;
  std::vector<sim::Scalar> scalars;
  /// In the contract's order; empty for `Out` tensors.
  std::vector<std::optional<HostTensor>> tensors;

  /// A call on these tensors that has passed `Signature::solve`.
  Call solved_call(const Signature& signature);
};

/// How random floats differ from standard normal ones.
struct Spread {
  double scale = 1;
  bool is_signed = true;
};

/// Draws each input that is missing. Floats are close to normal; integers that `requires` reads are
/// made to meet it, or else a UserError asks for a file. One seed gives one result.
void draw_missing_inputs(Workload& workload, const Signature& signature, uint64_t seed,
                         Spread spread = {});

}  // namespace pavo::runtime
