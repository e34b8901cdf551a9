// The elementwise functions on the values of a warp's lanes, as the device computes them.
#pragma once

#include "ir/function.h"
#include "sim/warp.h"

namespace pavo::sim {

/// The value of a float register.
inline float real_of(DType dtype, int64_t bits) {
  const auto narrow = static_cast<uint32_t>(bits);
  if (dtype == DType::F32) return std::bit_cast<float>(narrow);
  return dtype == DType::BF16 ? std::bit_cast<float>(narrow << 16) : decode_float(dtype, narrow);
}

/// An integer as a register of this type holds it.
inline int64_t wrapped(DType dtype, int64_t value) {
  if (dtype == DType::I32) return static_cast<int32_t>(value);
  if (dtype == DType::U8) return static_cast<uint8_t>(value);
  return dtype == DType::Bool ? int64_t{value != 0} : value;
}

/// A function from floats to a float. One of a single operand ignores `b`.
float compute(Function function, float a, float b);

/// Add, Min or Max of two values in memory.
int64_t combine(Function function, DType dtype, int64_t a, int64_t b);

/// Carries out the instruction in the warp's active lanes.
void compute(const thread::Map& map, const std::vector<thread::Register>& registers, Warp& warp);

}  // namespace pavo::sim
