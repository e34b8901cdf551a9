// Arithmetic for AMD GPUs from clang's builtins alone, so that no ROCm library is needed.
#define DEVICE static __attribute__((device, always_inline)) inline
#define AS(type, value) __builtin_bit_cast(type, value)

DEVICE float __uint_as_float(unsigned x) { return AS(float, x); }
DEVICE unsigned min(unsigned a, unsigned b) { return a < b ? a : b; }
DEVICE float maximum(float a, float b) {
  return __builtin_isunordered(a, b) ? __builtin_nanf("") : __builtin_fmaxf(a, b);
}
DEVICE float minimum(float a, float b) {
  return __builtin_isunordered(a, b) ? __builtin_nanf("") : __builtin_fminf(a, b);
}
DEVICE float divide(float a, float b) { return a / b; }
DEVICE float power_of_2(float x) { return __builtin_amdgcn_exp2f(x); }
DEVICE float fabsf(float x) { return __builtin_fabsf(x); }
DEVICE float floorf(float x) { return __builtin_floorf(x); }
DEVICE float ceilf(float x) { return __builtin_ceilf(x); }
DEVICE float logf(float x) { return __builtin_logf(x); }
DEVICE float log2f(float x) { return __builtin_log2f(x); }
DEVICE float sqrtf(float x) { return __builtin_sqrtf(x); }
DEVICE float rsqrtf(float x) {
  const bool tiny = x < 0x1p-126f;
  return __builtin_amdgcn_rsqf(tiny ? x * 0x1p24f : x) * (tiny ? 0x1p12f : 1.0f);
}

template <class... Rest>
DEVICE float polynomial(float x, float sum, Rest... rest) {
  ((sum = __builtin_fmaf(sum, x, rest)), ...);
  return sum;
}

// sin(x + pi turns). The angle is reduced in doubles, which is exact enough below 2^50.
DEVICE float shifted_sine(float x, double turns) {
  constexpr double high = 0x1.45f306dc9c883p-2, low = -0x1.6b01ec5417056p-56;  // 1 / pi
  const double whole = __builtin_rint(x * high + turns);
  const float angle =
      3.141592653589793 * __builtin_fma(x, low, __builtin_fma(x, high, turns - whole));
  const float y = angle * polynomial(angle * angle, 1.0f / 6227020800, -1.0f / 39916800,
                                     1.0f / 362880, -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1.0f);
  return minimum(maximum(whole == 2 * __builtin_floor(whole / 2) ? y : -y, -1), 1);
}
DEVICE float sinf(float x) { return x == 0 ? x : shifted_sine(x, 0); }
DEVICE float cosf(float x) { return shifted_sine(x, 0.5); }

// Chebyshev fits: of tanh(x) / x below 0.6, of erf(x) / x below 1, and of log2(erfc(x)) from 1
// to 4.
DEVICE float tanhf(float x) {
  if (fabsf(x) < 0.6f)
    return x * polynomial(x * x, -5.856427798e-3f, 2.075747539e-2f, -5.376992177e-2f,
                          1.333170470e-1f, -3.333328397e-1f, 1.0f);
  return __builtin_copysignf(1 - 2 / (power_of_2(fabsf(x) * 2.885390082f) + 1), x);
}
DEVICE float erff(float x) {
  if (fabsf(x) < 1)
    return x * polynomial(x * x, 7.882497068e-5f, -8.018854980e-4f, 5.189311941e-3f,
                          -2.685432880e-2f, 1.128359746e-1f, -3.761262690e-1f, 1.128379166f);
  return __builtin_copysignf(
      1 - power_of_2(polynomial(minimum(fabsf(x), 4) - 1, 2.328598649e-6f, -4.714457533e-5f,
                                4.599728801e-4f, -2.958420365e-3f, 1.453148989e-2f,
                                -5.997498632e-2f, -1.216345443f, -3.807225246f, -2.668416702f)),
      x);
}

template <class T>
DEVICE T truncated(float x, T least, T most) {
  return x != x ? 0 : x <= (float)least ? least : x >= (float)most ? most : (T)x;
}
DEVICE int __float2int_rz(float x) { return truncated(x, -__INT_MAX__ - 1, __INT_MAX__); }
DEVICE unsigned __float2uint_rz(float x) { return truncated(x, 0u, ~0u); }
DEVICE long long __float2ll_rz(float x) {
  return truncated(x, -__LONG_LONG_MAX__ - 1, __LONG_LONG_MAX__);
}

DEVICE unsigned round_bf16(float x) {
  const unsigned u = AS(unsigned, x);
  return x != x ? 0x7fff0000 : u + 0x7fff + (u >> 16 & 1);
}
DEVICE unsigned to_bf16(float a, float b) {
  return round_bf16(a) >> 16 | (round_bf16(b) & 0xffff0000);
}
DEVICE unsigned to_f16(float a, float b) {
  return AS(unsigned short, (_Float16)a) | (unsigned)AS(unsigned short, (_Float16)b) << 16;
}
DEVICE float from_bf16(unsigned x) { return AS(float, x << 16); }
DEVICE float from_f16(unsigned x) { return AS(_Float16, (unsigned short)x); }
DEVICE float within(float x, float most) { return minimum(maximum(x, -most), most); }
DEVICE unsigned to_f8e4m3fnuz(float a, float b) {
  return __builtin_amdgcn_cvt_pk_fp8_f32(within(a, 240), within(b, 240), 0, false);
}
DEVICE unsigned to_f8e5m2fnuz(float a, float b) {
  return __builtin_amdgcn_cvt_pk_bf8_f32(within(a, 57344), within(b, 57344), 0, false);
}
DEVICE float from_f8e4m3fnuz(unsigned x) { return __builtin_amdgcn_cvt_f32_fp8(x, 0); }
DEVICE float from_f8e5m2fnuz(unsigned x) { return __builtin_amdgcn_cvt_f32_bf8(x, 0); }

// The chip has no conversions for the other two 8-bit floats.
template <int mantissa, int bias>
DEVICE unsigned round_f8(float x, float most) {
  constexpr int dropped = 23 - mantissa;
  // Adding this rounds a subnormal result, and leaves it in the low bits.
  constexpr float step_keeper = AS(float, (127 + 1 - bias + dropped) << 23);
  const float size = __builtin_fminf(fabsf(x), most);
  const unsigned u = AS(unsigned, size) - ((127 - bias) << 23);
  const unsigned bits = size < AS(float, (127 + 1 - bias) << 23)
                            ? AS(unsigned, size + step_keeper) & 0xff
                            : (u + (1 << (dropped - 1)) - 1 + (u >> dropped & 1)) >> dropped;
  return x != x ? 0x7f : bits | (AS(unsigned, x) >> 24 & 0x80);
}
DEVICE unsigned to_f8e4m3(float a, float b) {
  return round_f8<3, 7>(a, 448) | round_f8<3, 7>(b, 448) << 8;
}
DEVICE unsigned to_f8e5m2(float a, float b) {
  return round_f8<2, 15>(a, 57344) | round_f8<2, 15>(b, 57344) << 8;
}
DEVICE float from_f8e4m3(unsigned x) {
  return (x & 0x7f) == 0x7f ? __builtin_nanf("")
                            : 256 * from_f16((x & 0x80) << 8 | (x & 0x7f) << 7);
}
DEVICE float from_f8e5m2(unsigned x) { return from_f16(x << 8); }
