// TMA descriptors of tensors.
#pragma once

#include "ir/launch.h"
#include "runtime/call.h"
#include "runtime/gpu.h"

namespace pavo::runtime {

/// Describes `tensor`, which has passed the guards, in the GPU's current context. Each thread
/// remembers its recent descriptors, since most launches see the same tensors again.
void encode_tensor_map(cuda::TensorMap& result, Gpu& gpu, const TensorMap& map,
                       const TensorView& tensor, const std::string& name, void* stream);

}  // namespace pavo::runtime
