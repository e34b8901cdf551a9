// Element types and their bit patterns.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace pavo {

enum class DType : uint8_t {
  Bool,
  U8,
  I32,
  I64,
  F16,
  BF16,
  F32,
  F8E4M3,
  F8E5M2,
  // AMD's 8-bit floats: finite, with the one NaN where -0 would be, and a bias greater by 1.
  F8E4M3Fnuz,
  F8E5M2Fnuz,
  Index,  ///< A mathematical integer. It is the type of integer arithmetic, and never in memory.
};

std::string_view name(DType dtype);
/// The type that users write as `pv.NAME`.
std::optional<DType> dtype_named(std::string_view name);
int size_in_bytes(DType dtype);
bool is_float(DType dtype);
bool is_fp8(DType dtype);
bool is_fnuz(DType dtype);
/// U8, I32, I64 and Index.
bool is_integer(DType dtype);

/// The value of a float type's bit pattern. Every such value is exact in a float.
float decode_float(DType dtype, uint32_t bits);
/// Rounds to nearest, ties to even. The 8-bit types saturate, as the hardware's conversion does.
uint32_t encode_float(DType dtype, float value);
inline float round_to(DType dtype, float value) {
  return decode_float(dtype, encode_float(dtype, value));
}

}  // namespace pavo
