// The test that a kernel would get without a prover: random inputs at one round shape, on the
// simulator with its checks off, compared with a right kernel's outputs.
#pragma once

#include <vector>

#include "mutate/mutants.h"
#include "sim/simulate.h"

namespace pavo::mutate {

class NumericalTest {
 public:
  explicit NumericalTest(const Subject& original);

  /// Empty if the mutant does not admit the shape, or does far more work than the original.
  std::optional<bool> passes(const Subject& mutant) const;

 private:
  using Bytes = std::vector<char>;
  sim::Result run(const Subject& subject, std::vector<Bytes>& tensors) const;

  Witness launch_;
  std::vector<Bytes> initial_;
  std::vector<Bytes> expected_;
  int64_t steps_ = 0;
};

}  // namespace pavo::mutate
