// Searches a kernel's declared `Const` choices for the fastest that is still right.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "front/front.h"
#include "pipeline/kernel.h"
#include "runtime/workload.h"

namespace pavo::search {

struct Candidate {
  front::Constants constants;
  /// Measured on a GPU, estimated otherwise. Empty if the candidate was dropped.
  std::optional<double> microseconds;
  std::string reason;  ///< Why it was dropped.
};

struct Request {
  front::Module module;
  std::string kernel;
  front::Constants fixed;
  const Target* target = nullptr;
  runtime::Device device;
  runtime::Workload workload;  ///< The inputs that it lacks are drawn from `seed`.
  uint64_t seed = 0;
  /// After this long no further candidate is started.
  double budget_seconds = 60;
  std::function<void(const Candidate&)> progress;
};

struct Outcome {
  Candidate original;
  Candidate winner;
  size_t tried = 0;
  size_t untried = 0;
  /// Where outputs were compared. The simulator takes a smaller shape than a large request's.
  NamedIntegers tested_dims;
};

/// A candidate must keep the contract, be proved (or be undecided, if the original is), and give
/// the original's output on random inputs. Throws a UserError if the original cannot run.
Outcome optimize(const Request& request);

}  // namespace pavo::search
