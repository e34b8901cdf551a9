// The test that a kernel would get without a prover: random inputs at one round shape, on the
// simulator with its checks off, compared with a right kernel's outputs.
#pragma once

#include <vector>

#include "mutate/mutants.h"

namespace pavo::mutate {

class NumericalTest {
 public:
  explicit NumericalTest(const Subject& original);

  bool passes(const Subject& mutant) const;

 private:
  using Bytes = std::vector<char>;
  /// Every tensor after a run, or nothing if the run faulted or hung.
  std::optional<std::vector<Bytes>> run(const Subject& subject, int64_t& steps) const;

  Witness launch_;
  std::vector<Bytes> initial_;
  std::vector<Bytes> expected_;
  int64_t steps_ = 0;
};

}  // namespace pavo::mutate
