// Compiles kernels from source for the simulator's tests, and holds their tensors.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "sim/simulate.h"

namespace pavo::sim::testing {

using Pairs = std::vector<std::pair<std::string, std::string>>;

struct Compiled {
  tile::Kernel kernel;
  thread::Program program;
  tile::ConsumedFields consumed;
};

/// The simulator is tested without the prover, so `consumes` stands in for it: the reductions,
/// products and merges on each line that contains the first string consume the field named second.
Compiled compile(std::string source, const Pairs& edits = {}, const Pairs& consumes = {},
                 Variant variant = Variant::General);
/// One of examples/kernels.
Compiled sample(const std::string& name, const Pairs& edits = {},
                Variant variant = Variant::General);

/// A checked run on tensors without data, with one cluster if the launch is persistent.
Result check(const Compiled& compiled, const Witness& launch, Options options = {.clusters = 1});
/// The finding as a user reads it, or "clean".
std::string outcome(const Result& result);

/// Arguments with data: seeded random floats, and zeros elsewhere.
class HostArguments {
 public:
  HostArguments(const Compiled& compiled, const NamedIntegers& shape);

  double get(const std::string& tensor, const std::vector<int64_t>& index) const;
  void set(const std::string& tensor, const std::vector<int64_t>& index, double value);

  Arguments arguments;

 private:
  size_t find(const std::string& tensor) const;

  const Contract& contract_;
  std::vector<std::vector<long double>> storage_;  ///< Of a type that is aligned to 16 bytes.
};

}  // namespace pavo::sim::testing
