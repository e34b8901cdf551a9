// Runs thread IR on the CPU: the back end for machines without a GPU, and the judge of witnesses.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/finding.h"
#include "ir/thread.h"

namespace pavo::sim {

struct Tensor {
  /// The first element. If null the tensor takes no memory: stores are dropped, and loads give
  /// `contents` for an integer tensor and an arbitrary finite value otherwise.
  void* data = nullptr;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;  ///< In elements.
  WitnessInput contents;
};

/// `real` is for float types, `integer` for the others.
struct Scalar {
  int64_t integer = 0;
  double real = 0;
};

/// Arguments that have passed the launch guards, in the order of the contract's vectors.
struct Arguments {
  std::vector<int64_t> dims;
  std::vector<Tensor> tensors;
  std::vector<Scalar> scalars;
};

/// The value of an expression of the contract or of the Launch. A tensor without data is at an
/// aligned address.
int64_t evaluate(const Expr& expr, const Contract& contract, const Arguments& arguments);

/// Tensors without data for these dims, row-major with rows padded to 16 bytes. Float scalars
/// are 1.
Arguments placeholder_arguments(const Contract& contract, const Witness& witness);

struct Options {
  /// Also runs the ghosts and keeps shadow state: tags, terms, initialisation, vector clocks. With
  /// or without, a stray or misaligned access, a hang and a broken `requires` are findings.
  bool check = false;
  /// Needed for checking tags and `ensures`, which are left out if this is null.
  const tile::ConsumedFields* consumed = nullptr;
  /// False skips the arithmetic of matrix products, for a replay that does not depend on it.
  bool values = true;

  /// Clusters in a persistent launch. 0 picks a few, so that several waves run.
  int64_t clusters = 0;
  /// If not empty, only this work runs: one cluster for each list, which does those units in order.
  /// Outputs that nothing wrote are then no finding, except for `watched`.
  std::vector<std::vector<int64_t>> schedule;
  struct Element {
    int tensor = 0;
    std::vector<int64_t> index;
  };
  /// An output element that the caller knows no unit outside `schedule` to write.
  std::optional<Element> watched;

  /// Warp instructions after which the run gives up. 0 is no limit.
  int64_t step_limit = 0;
  /// Receives each line of `pv.print`; if null, they are dropped.
  std::function<void(const std::string&)> print;
};

struct Result {
  /// The first fault, with its witness filled in and `replayed` set. The run stops there.
  std::optional<Finding> finding;
  bool gave_up = false;
  int64_t steps = 0;
};

/// Deterministic.
Result simulate(const tile::Kernel& kernel, const thread::Program& program,
                const Arguments& arguments, const Options& options = {});

}  // namespace pavo::sim
