// NumPy's .npy files, versions 1 to 3, in either order and endianness.
//
// NumPy has no bf16 and no fp8. Those are written as float32, which holds them exactly, and read
// from float32, which is rounded, or from their bits in an unsigned or void type.
#pragma once

#include <string>
#include <string_view>

#include "ir/contract.h"
#include "runtime/host_tensor.h"

namespace pavo::runtime {

/// The file's contents as an argument for `parameter`. A UserError names `path` and the fault.
HostTensor parse_npy(std::string_view contents, const std::string& path,
                     const TensorParameter& parameter);
std::string to_npy(const HostTensor& tensor);

}  // namespace pavo::runtime
