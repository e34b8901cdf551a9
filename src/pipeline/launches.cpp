#include "pipeline/launches.h"

#include <algorithm>

#include "runtime/errors.h"

namespace pavo::pipeline {
namespace {

/// Each scratch tensor starts on a line of the caches.
constexpr int64_t scratch_alignment = 128;

}  // namespace

Launches::Launches(const Source& program, const Target* target) {
  for (const auto& launch : program.launches)
    kernels_.push_back(std::make_unique<Kernel>(launch, target));
  const Kernel& first = *kernels_.front();
  for (const DerivedDim& derived : first.contract().derived_dims) {
    derived_dims_.push_back(first.signature().formula(derived.value));
  }
}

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

runtime::Call Launches::with_scratch(const runtime::Call& call, const runtime::Signature& signature,
                                     Host& host) const {
  const runtime::Signature& inner = kernels_.front()->signature();
  const Contract& contract = inner.contract();
  std::vector<int64_t> values(call.slots.begin(),
                              call.slots.begin() + std::ssize(signature.contract().dims));
  try {
    for (const runtime::Formula& formula : derived_dims_) values.push_back(formula(values));
  } catch (const ExprOverflow&) {
    runtime::refuse("the arguments are too large for this program's scratch");
  }
  NamedIntegers dims;
  for (size_t i = 0; i < values.size(); ++i) dims.emplace_back(contract.dims[i].name(), values[i]);

  runtime::Call whole{call.tensors, call.scalars, call.stream};
  whole.tensors.resize(contract.tensors.size());
  inner.solve(whole, dims);

  std::vector<int64_t> offsets = {0};
  for (size_t i = call.tensors.size(); i < contract.tensors.size(); ++i) {
    const std::vector<int64_t> shape = inner.shape_of(whole, static_cast<int>(i));
    runtime::TensorView& view = whole.tensors[i].emplace(
        runtime::TensorView::dense(contract.tensors[i].dtype, shape, true));
    view.device = whole.device = call.device;
    const int64_t bytes = view.empty() ? 0 : runtime::byte_range(view).end;
    offsets.push_back(offsets.back() + ceil_div(bytes, scratch_alignment) * scratch_alignment);
  }
  char* memory = offsets.back() > 0 ? host.allocate_scratch(offsets.back()) : nullptr;
  for (size_t i = call.tensors.size(); i < contract.tensors.size(); ++i) {
    whole.tensors[i]->data = memory + offsets[i - call.tensors.size()];
  }
  inner.check_memory(whole);
  return whole;
}

void Launches::launch(const runtime::Call& call, const runtime::Signature& signature, Host& host) {
  const runtime::Call whole = with_scratch(call, signature, host);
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
