#include "validate/shapes.h"

#include <algorithm>

namespace pavo::validation {
namespace {

using runtime::Workload;

/// A dim up to this is taken for a count, such as of heads, and is the first to shrink.
constexpr int64_t largest_count = 64;
constexpr int tries_at_each_size = 24;

int64_t element_count(Workload& workload, const runtime::Signature& signature) {
  const runtime::Call call = workload.solved_call(signature);
  int64_t total = 0;
  for (int i = 0; i < call.tensors.size(); ++i) {
    const DType dtype = signature.contract().tensors[i].dtype;
    total += runtime::TensorView::dense(dtype, signature.shape_of(call, i), false).element_count();
  }
  return total;
}

/// Later tries have rounder dims, and equal ones, which more contracts admit.
NamedIntegers draw_dims(NamedIntegers dims, int64_t cap, int64_t multiple, int attempt,
                        Random& random) {
  const int round = attempt / 6;
  const int64_t unit = std::min(cap, round < 2 ? multiple : round == 2 ? 64 : 128);
  const auto size = [&] {
    return std::max<int64_t>(1, (cap - random.below((cap + 2) / 3)) / unit) * unit;
  };
  const int64_t common = size();
  for (auto& [name, value] : dims) {
    const bool shrinks_as_count = value <= largest_count && attempt % 3 != 0;
    value = std::min(value, shrinks_as_count   ? 1 + random.below(4 - attempt % 3)
                            : attempt % 6 >= 3 ? common
                                               : size());
  }
  return dims;
}

/// A default such as 0 or 1 can hide a whole term.
sim::Scalar varied(const ScalarParameter& parameter, sim::Scalar value, Random& random) {
  if (parameter.dtype == DType::Bool) return {1 - value.integer};
  if (!is_float(parameter.dtype)) return {value.integer + 1 + random.below(3)};
  return {.real = (value.real == 0 ? 1 : value.real) * (0.3 + 0.4 * random.fraction())};
}

/// Changes each scalar that can change by itself.
void vary_scalars(Workload& workload, const runtime::Signature& signature, Random& random) {
  for (size_t i = 0; i < workload.scalars.size(); ++i) {
    const sim::Scalar given = workload.scalars[i];
    workload.scalars[i] = varied(signature.contract().scalars[i], given, random);
    try {
      workload.solved_call(signature);
    } catch (const UserError&) {
      workload.scalars[i] = given;
    }
  }
}

}  // namespace

std::optional<Workload> smaller_workload(const Workload& full, const runtime::Signature& signature,
                                         const ShapeLimits& limits, runtime::Spread spread,
                                         Random& random) {
  for (const int64_t cap : {1200, 600, 400, 300, 160, 96, 48, 16, 4, 1}) {
    for (int attempt = 0; attempt < tries_at_each_size; ++attempt) {
      Workload small{draw_dims(full.dims, cap, limits.multiple, attempt, random), full.scalars};
      try {
        if (element_count(small, signature) > limits.elements) continue;
        if (limits.varies_scalars) vary_scalars(small, signature, random);
        runtime::draw_missing_inputs(small, signature, random.next(), spread);
        return small;
      } catch (const UserError&) {
        // The contract does not admit this shape.
      }
    }
  }
  return std::nullopt;
}

}  // namespace pavo::validation
