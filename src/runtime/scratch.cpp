#include "runtime/scratch.h"

#include "runtime/errors.h"

namespace pavo::runtime {
namespace {

/// Each scratch tensor starts on a line of the caches.
constexpr int64_t scratch_alignment = 128;

}  // namespace

Scratch::Scratch(const Signature& inner) : inner_(inner) {
  for (const DerivedDim& derived : inner.contract().derived_dims)
    derived_dims_.push_back(inner.formula(derived.value));
}

Call Scratch::added_to(const Call& call, const Contract& program,
                       const std::function<char*(int64_t)>& allocate) const {
  const Contract& contract = inner_.contract();
  std::vector<int64_t> values(call.slots.begin(), call.slots.begin() + std::ssize(program.dims));
  try {
    for (const Formula& formula : derived_dims_) values.push_back(formula(values));
  } catch (const ExprOverflow&) {
    refuse("the arguments are too large for this program's scratch");
  }
  NamedIntegers dims;
  for (size_t i = 0; i < values.size(); ++i) dims.emplace_back(contract.dims[i].name(), values[i]);

  Call whole{call.tensors, call.scalars, call.stream};
  whole.tensors.resize(contract.tensors.size());
  inner_.solve(whole, dims);

  std::vector<int64_t> offsets = {0};
  for (size_t i = call.tensors.size(); i < contract.tensors.size(); ++i) {
    const std::vector<int64_t> shape = inner_.shape_of(whole, static_cast<int>(i));
    TensorView& view =
        whole.tensors[i].emplace(TensorView::dense(contract.tensors[i].dtype, shape, true));
    view.device = whole.device = call.device;
    const int64_t bytes = view.empty() ? 0 : byte_range(view).end;
    offsets.push_back(offsets.back() + ceil_div(bytes, scratch_alignment) * scratch_alignment);
  }
  char* memory = offsets.back() > 0 ? allocate(offsets.back()) : nullptr;
  for (size_t i = call.tensors.size(); i < contract.tensors.size(); ++i) {
    whole.tensors[i]->data = memory + offsets[i - call.tensors.size()];
  }
  inner_.check_memory(whole);
  return whole;
}

}  // namespace pavo::runtime
