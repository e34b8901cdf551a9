#include "pipeline/launches.h"

#include <algorithm>

namespace pavo::pipeline {
namespace {

std::vector<std::unique_ptr<Kernel>> kernels_of(const Source& program, const Target* target) {
  std::vector<std::unique_ptr<Kernel>> kernels;
  for (const auto& launch : program.launches)
    kernels.push_back(std::make_unique<Kernel>(launch, target));
  return kernels;
}

}  // namespace

Launches::Launches(const Source& program, const Target* target)
    : kernels_(kernels_of(program, target)), scratch_(kernels_.front()->signature()) {}

const Admission& Launches::admit(runtime::Device device) {
  const Admission* gravest = nullptr;
  for (const auto& kernel : kernels_) {
    const Admission& own = kernel->admit(device);
    if (gravest == nullptr || own.verdict > gravest->verdict) gravest = &own;
  }
  return *gravest;
}

int64_t Launches::row_length(runtime::Device device, int tensor,
                             const std::vector<int64_t>& shape) {
  int64_t longest = 0;
  for (const auto& kernel : kernels_)
    longest = std::max(longest, kernel->row_length(device, tensor, shape));
  return longest;
}

void Launches::launch(const runtime::Call& call, const runtime::Signature& signature, Host& host) {
  const runtime::Call whole = scratch_.added_to(
      call, signature.contract(), [&](int64_t bytes) { return host.allocate_scratch(bytes); });
  const auto owns_padding = [&](int tensor) {
    return tensor >= std::ssize(call.tensors) || host.owns_padding(tensor);
  };
  std::vector<Variant> chosen;
  for (const auto& kernel : kernels_) {
    chosen.push_back(kernel->choose_variant(whole, kernel->backend(call.device), owns_padding));
  }
  for (size_t step = 0; step < kernels_.size(); ++step) {
    Kernel& kernel = *kernels_[step];
    kernel.run(whole, kernel.backend(call.device), chosen[step], host);
  }
}

}  // namespace pavo::pipeline
