#include "sim/arithmetic.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace pavo::sim {
namespace {

using enum Function;

[[noreturn]] void unsupported(Function function, DType dtype) {
  throw InternalError(text("thread IR has no `{}` on {}", name(function), name(dtype)));
}

/// The operands and result of one register's worth of a Map. The result may be an operand.
struct Rows {
  int64_t* result;
  const int64_t* a;
  const int64_t* b;
  const int64_t* c;

  template <typename Compute>
  void each(const Compute& compute) const {
    for (int lane = 0; lane < warp_size; ++lane) result[lane] = compute(a[lane], b[lane]);
  }
};

int64_t truncated(DType to, float value) {
  if (to == DType::Bool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63F) value = std::numeric_limits<float>::infinity();
  const int64_t wide = std::isinf(value) || value < -0x1p63F ? (value > 0 ? INT64_MAX : INT64_MIN)
                                                             : static_cast<int64_t>(value);
  const Interval range = range_of(to);
  return range.bounded() ? std::clamp(wide, range.low, range.high) : wide;
}

void convert(const Rows& rows, DType from, DType to) {
  if (is_float(from) && is_float(to)) {
    rows.each([&](int64_t a, int64_t) { return encode_float(to, real_of(from, a)); });
  } else if (is_float(from)) {
    rows.each([&](int64_t a, int64_t) { return truncated(to, real_of(from, a)); });
  } else if (is_float(to)) {
    rows.each([&](int64_t a, int64_t) { return encode_float(to, static_cast<float>(a)); });
  } else {
    rows.each([&](int64_t a, int64_t) { return wrapped(to, a); });
  }
}

template <typename Read>
void compare(const Rows& rows, Function function, const Read& read) {
  switch (function) {
    case Less: return rows.each([&](int64_t a, int64_t b) { return read(a) < read(b); });
    case LessEqual: return rows.each([&](int64_t a, int64_t b) { return read(a) <= read(b); });
    case Equal: return rows.each([&](int64_t a, int64_t b) { return read(a) == read(b); });
    default: return rows.each([&](int64_t a, int64_t b) { return read(a) != read(b); });
  }
}

/// With `non_negative` the device skips the correction towards the floor. So does this, so that a
/// lowering that claims it wrongly gets wrong results here too.
template <typename Integer>
void divide(const Rows& rows, bool remainder, bool non_negative) {
  rows.each([&](int64_t wide_a, int64_t wide_b) -> Integer {
    const auto a = static_cast<Integer>(wide_a);
    const auto b = static_cast<Integer>(wide_b);
    if (b == 0) return remainder ? a : 0;
    if (b == -1) return remainder ? 0 : static_cast<Integer>(0 - static_cast<uint64_t>(a));
    if (a >= 0 && b > 0 && (b & (b - 1)) == 0) {
      return remainder ? a & (b - 1) : a >> std::countr_zero(static_cast<uint64_t>(b));
    }
    const bool correct = !non_negative && a % b != 0 && (a < 0) != (b < 0);
    return remainder ? a % b + (correct ? b : 0) : a / b - (correct ? 1 : 0);
  });
}

template <typename Integer>
void on_integers(const Rows& rows, const thread::Map& map, DType dtype) {
  constexpr int64_t bits = 8 * sizeof(Integer);
  // Unsigned arithmetic wraps.
  const auto wrapping = [&](const auto& compute) {
    rows.each([&](uint64_t a, uint64_t b) { return static_cast<Integer>(compute(a, b)); });
  };
  switch (map.function) {
    case Add: return wrapping([](uint64_t a, uint64_t b) { return a + b; });
    case Sub: return wrapping([](uint64_t a, uint64_t b) { return a - b; });
    case Mul: return wrapping([](uint64_t a, uint64_t b) { return a * b; });
    case Neg: return wrapping([](uint64_t a, uint64_t) { return 0 - a; });
    case Abs: return wrapping([](uint64_t a, uint64_t) { return a >> 63 != 0 ? 0 - a : a; });
    case ShiftLeft: return wrapping([](uint64_t a, uint64_t b) { return b < bits ? a << b : 0; });
    case ShiftRight:
      return rows.each([](int64_t a, uint64_t b) { return a >> std::min<uint64_t>(b, bits - 1); });
    case Min: return rows.each([](int64_t a, int64_t b) { return a < b ? a : b; });
    case Max: return rows.each([](int64_t a, int64_t b) { return a > b ? a : b; });
    case FloorDiv:
    case Mod: return divide<Integer>(rows, map.function == Mod, map.non_negative);
    case And: return rows.each([](int64_t a, int64_t b) { return a & b; });
    case Or: return rows.each([](int64_t a, int64_t b) { return a | b; });
    case Xor: return rows.each([](int64_t a, int64_t b) { return a ^ b; });
    case Not:
      return rows.each([&](int64_t a, int64_t) { return dtype == DType::Bool ? a ^ 1 : ~a; });
    default: unsupported(map.function, dtype);
  }
}

void on_floats(const Rows& rows, Function function) {
  const auto each = [&](const auto& compute) {
    rows.each([&](int64_t a, int64_t b) {
      return std::bit_cast<uint32_t>(compute(real_of(DType::F32, a), real_of(DType::F32, b)));
    });
  };
  switch (function) {
    case Add: return each([](float a, float b) { return a + b; });
    case Mul: return each([](float a, float b) { return a * b; });
    default: return each([&](float a, float b) { return compute(function, a, b); });
  }
}

void compute(const Rows& rows, const thread::Map& map, DType from, DType to) {
  if (map.function == Convert) return convert(rows, from, to);
  if (map.function == Select) {
    for (int lane = 0; lane < warp_size; ++lane) {
      rows.result[lane] = rows.a[lane] != 0 ? rows.b[lane] : rows.c[lane];
    }
    return;
  }
  if (is_float(from) && from != DType::F32) unsupported(map.function, from);
  if (is_comparison(map.function)) {
    if (from != DType::F32) return compare(rows, map.function, [](int64_t a) { return a; });
    return compare(rows, map.function, [](int64_t a) { return real_of(DType::F32, a); });
  }
  if (from == DType::F32) return on_floats(rows, map.function);
  if (to == DType::I64) return on_integers<int64_t>(rows, map, to);
  on_integers<int32_t>(rows, map, to);
}

}  // namespace

float compute(Function function, float a, float b) {
  switch (function) {
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Min: return a < b || std::isnan(a) ? a : b;
    case Max: return a > b || std::isnan(a) ? a : b;
    case Neg: return -a;
    case Abs: return std::fabs(a);
    case Exp: return std::exp(a);
    case Exp2: return std::exp2(a);
    case Log: return std::log(a);
    case Log2: return std::log2(a);
    case Sqrt: return std::sqrt(a);
    case Rsqrt: return 1 / std::sqrt(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tanh: return std::tanh(a);
    case Erf: return std::erf(a);
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    default: unsupported(function, DType::F32);
  }
}

int64_t combine(Function function, DType dtype, int64_t a, int64_t b) {
  if (is_float(dtype)) {
    return encode_float(dtype, compute(function, real_of(dtype, a), real_of(dtype, b)));
  }
  if (function == Add) {
    return wrapped(dtype, static_cast<int64_t>(static_cast<uint64_t>(a) + b));
  }
  return function == Min ? std::min(a, b) : std::max(a, b);
}

void compute(const thread::Map& map, const std::vector<thread::Register>& registers, Warp& warp) {
  const size_t last = map.operands.size() - 1;
  const Regs& first = map.operands[0];
  const Regs& second = map.operands[std::min<size_t>(1, last)];
  const Regs& third = map.operands[last];
  Lanes spare;
  for (size_t i = 0; i < map.results.size(); ++i) {
    Lanes& result = warp.registers[map.results[i]];
    const bool diverged = warp.active != all_lanes;
    const Rows rows{diverged ? spare.data() : result.data(), warp.registers[first[i]].data(),
                    warp.registers[second[i]].data(), warp.registers[third[i]].data()};
    compute(rows, map, registers[first[i]].dtype, registers[map.results[i]].dtype);
    if (diverged) assign(result, spare, warp.active);
  }
}

}  // namespace pavo::sim
