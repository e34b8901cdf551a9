#include "base/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/finding.h"

namespace pavo {
namespace {

struct Traits {
  std::string_view name;
  int bytes = 0;
  int mantissa_bits = 0;  ///< 0 for integers.
  int bias = 0;
  uint32_t largest = 0;  ///< Bits of the largest finite value.
  bool has_infinity = true;
};

constexpr std::array<Traits, 12> table = {{
    {"bool", 1},
    {"u8", 1},
    {"i32", 4},
    {"i64", 8},
    {"f16", 2, 10, 15, 0x7BFF},
    {"bf16", 2, 7, 127, 0x7F7F},
    {"f32", 4, 23, 127, 0x7F7FFFFF},
    {"f8e4m3", 1, 3, 7, 0x7E, false},
    {"f8e5m2", 1, 2, 15, 0x7B},
    {"f8e4m3fnuz", 1, 3, 8, 0x7F, false},
    {"f8e5m2fnuz", 1, 2, 16, 0x7F, false},
    {"int", 8},
}};

const Traits& traits(DType dtype) { return table[static_cast<size_t>(dtype)]; }

}  // namespace

std::string_view name(DType dtype) { return traits(dtype).name; }
int size_in_bytes(DType dtype) { return traits(dtype).bytes; }
bool is_float(DType dtype) { return traits(dtype).mantissa_bits > 0; }
bool is_fp8(DType dtype) { return is_float(dtype) && size_in_bytes(dtype) == 1; }
bool is_fnuz(DType dtype) { return dtype == DType::F8E4M3Fnuz || dtype == DType::F8E5M2Fnuz; }
bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::Bool; }

std::optional<DType> dtype_named(std::string_view name) {
  for (size_t i = 0; i < static_cast<size_t>(DType::Index); ++i) {
    if (table[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

float decode_float(DType dtype, uint32_t bits) {
  if (dtype == DType::F32) return std::bit_cast<float>(bits);
  if (dtype == DType::BF16) return std::bit_cast<float>(bits << 16);
  const Traits& format = traits(dtype);
  expect(format.mantissa_bits > 0, "decode_float needs a float type");
  const uint32_t sign = 1U << (8 * format.bytes - 1);
  const uint32_t magnitude = bits & (sign - 1);
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const uint32_t one = 1U << format.mantissa_bits;
  float value = std::numeric_limits<float>::quiet_NaN();
  if (is_fnuz(dtype) && bits == sign) return value;
  if (magnitude <= format.largest) {
    const uint32_t significand = magnitude % one + (exponent > 0 ? one : 0);
    const int power = std::max(exponent, 1) - format.bias - format.mantissa_bits;
    value = static_cast<float>(significand) * std::bit_cast<float>((power + 127) << 23);
  } else if (format.has_infinity && magnitude == format.largest + 1) {
    value = std::numeric_limits<float>::infinity();
  }
  return (bits & sign) != 0 ? -value : value;
}

uint32_t encode_float(DType dtype, float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  if (dtype == DType::F32) return wide;
  const Traits& format = traits(dtype);
  expect(format.mantissa_bits > 0, "encode_float needs a float type");
  const uint32_t sign_bit = 1U << (8 * format.bytes - 1);
  if (std::isnan(value)) return is_fnuz(dtype) ? sign_bit : sign_bit - 1;
  if (dtype == DType::BF16) return (wide + 0x7FFF + (wide >> 16 & 1)) >> 16;

  const uint32_t sign = std::signbit(value) ? sign_bit : 0;
  const uint32_t limit = format.bytes == 1 ? format.largest : format.largest + 1;
  if (std::isinf(value)) return sign | limit;
  const int exponent = std::max(static_cast<int>(wide >> 23 & 0xFF) - 127, 1 - format.bias);
  const auto significand = static_cast<uint32_t>(
      std::nearbyint(std::ldexp(std::fabs(value), format.mantissa_bits - exponent)));
  // The significand's leading one, and any carry out of it, adds to the exponent field.
  const uint32_t magnitude = ((exponent + format.bias - 1) << format.mantissa_bits) + significand;
  if (is_fnuz(dtype) && magnitude == 0) return 0;
  return sign | std::min(magnitude, limit);
}

}  // namespace pavo
