// Runs a program: lays out its scratch, checks every launch's guards, then launches them in order.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/kernel.h"
#include "runtime/scratch.h"

namespace pavo::pipeline {

class Launches {
 public:
  Launches(const Source& program, const Target* target);

  /// The gravest of the launches' proofs.
  const Admission& admit(runtime::Device device);
  int64_t row_length(runtime::Device device, int tensor, const std::vector<int64_t>& shape);
  /// The call has passed the guards of the program's `signature`.
  void launch(const runtime::Call& call, const runtime::Signature& signature, Host& host);

 private:
  std::vector<std::unique_ptr<Kernel>> kernels_;
  runtime::Scratch scratch_;
};

}  // namespace pavo::pipeline
