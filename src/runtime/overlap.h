// Whether strided tensors share memory, exactly: `kv[:, 0]` and `kv[:, 1]` do not.
//
// Two elements meet where a sum of strides times bounded integers equals a distance. That is a
// knapsack problem, but the views that slicing and reshaping make are decided in a few steps.
#pragma once

#include "runtime/call.h"

namespace pavo::runtime {

enum class Overlap : uint8_t { No, Yes, TooHard };

// The tensors must span less than 2^48 bytes.
Overlap overlap(const TensorView& first, const TensorView& second);
Overlap self_overlap(const TensorView& tensor);

}  // namespace pavo::runtime
