// One set of inputs, on which a candidate must do what the original does.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/workspace.h"

namespace pavo::validation {

/// What a kernel left in the tensors that were looked at, by their index.
using Tensors = std::vector<std::optional<runtime::HostTensor>>;

/// Only `run` and `timed` use the device, so only they need a turn on it.
class Trial {
 public:
  /// `inputs` says how they were drawn, for messages.
  Trial(pipeline::Kernel& original, pipeline::Kernel& candidate, runtime::Workload workload,
        runtime::Device device, std::string inputs);

  /// Why the candidate leaves these inputs to its fallback, if it does.
  std::optional<std::string> reason_to_fall_back() {
    return workspace_.reason_to_fall_back(candidate_);
  }

  /// Runs both, each on poisoned outputs.
  void run();
  /// The median microseconds of a burst of launches. What the candidate's leave is kept too.
  double timed(pipeline::Kernel& kernel, double seconds);
  /// What is wrong with anything that the candidate left.
  std::optional<std::string> fault() const;
  /// What the assembler said of the candidate, such as that it spills.
  const std::vector<std::string>& warnings() const { return assembled_; }

 private:
  Tensors fetch(bool with_inputs) const;

  pipeline::Kernel& original_;
  pipeline::Kernel& candidate_;
  runtime::Workload workload_;
  runtime::Device device_;
  std::string inputs_;
  std::vector<std::string> warnings_;
  std::vector<std::string> assembled_;
  pipeline::Workspace workspace_;
  Tensors expected_;
  Tensors first_;
  Tensors while_timed_;
};

}  // namespace pavo::validation
