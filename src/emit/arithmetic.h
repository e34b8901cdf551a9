// Arithmetic as C++ expressions, the same for every vendor.
//
// They call functions that each vendor's prelude defines: `maximum`, `minimum`, `divide`,
// `power_of_2`, `to_bf16` and `from_bf16` and the like, and CUDA's names for the rest.
#pragma once

#include "emit/writer.h"
#include "target/target.h"

namespace pavo::emit {

/// Follows the vendor's prelude, which defines DEVICE.
extern const char* const integer_prelude;

void write_map(Writer& writer, const thread::Map& map, Vendor vendor);
/// For every conversion but those to a narrow float.
std::string converted(const std::string& x, DType from, DType to);

}  // namespace pavo::emit
