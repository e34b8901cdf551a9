#include "emit/arithmetic.h"

#include <bit>

#include "base/text.h"

namespace pavo::emit {

const char* const integer_prelude =
    R"(template <class T> DEVICE T nonzero(T x) { return x == 0 ? 1 : x; }
template <class T> DEVICE T floor_div(T a, T b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }
template <class T> DEVICE T floor_mod(T a, T b) { T r = a % b; return r != 0 && (r < 0) != (b < 0) ? r + b : r; }
)";

namespace {

using Strings = std::vector<std::string>;

/// {0}, {1} and {2} are the operands. For integers, {3} is the signed type and {4} the unsigned,
/// in which arithmetic wraps.
struct Pattern {
  Function function;
  const char* on_floats;
  const char* on_integers;
  const char* on_bools = nullptr;
};

constexpr Pattern patterns[] = {
    {Function::Select, "{0} ? {1} : {2}", "{0} ? {1} : {2}", "{0} ? {1} : {2}"},
    {Function::Add, "{0} + {1}", "({4}){0} + {1}"},
    {Function::Sub, "{0} - {1}", "({4}){0} - {1}"},
    {Function::Mul, "{0} * {1}", "({4}){0} * {1}"},
    {Function::Min, "minimum({0}, {1})", "{0} < {1} ? {0} : {1}"},
    {Function::Max, "maximum({0}, {1})", "{0} > {1} ? {0} : {1}"},
    {Function::Neg, "-{0}", "-({4}){0}"},
    {Function::Abs, "fabsf({0})", "{0} < 0 ? -({4}){0} : {0}"},
    {Function::Less, "{0} < {1}", "{0} < {1}"},
    {Function::LessEqual, "{0} <= {1}", "{0} <= {1}"},
    {Function::Equal, "{0} == {1}", "{0} == {1}"},
    {Function::NotEqual, "{0} != {1}", "{0} != {1}"},
    // A division may be hoisted above the test of its divisor, so it must never divide by zero.
    {Function::FloorDiv, nullptr, "floor_div<{3}>({0}, nonzero({1}))"},
    {Function::Mod, nullptr, "floor_mod<{3}>({0}, nonzero({1}))"},
    {Function::ShiftLeft, nullptr, "({4}){0} << ({1} & 8 * sizeof({3}) - 1)"},
    {Function::ShiftRight, nullptr, "{0} >> ({1} & 8 * sizeof({3}) - 1)"},
    {Function::And, nullptr, "{0} & {1}", "{0} & {1}"},
    {Function::Or, nullptr, "{0} | {1}", "{0} | {1}"},
    {Function::Xor, nullptr, "{0} ^ {1}", "{0} != {1}"},
    {Function::Not, nullptr, "~{0}", "!{0}"},
    {Function::Div, "divide({0}, {1})", nullptr},
    {Function::Exp, "power_of_2({0} * 1.4426950408889634f)", nullptr},
    {Function::Exp2, "power_of_2({0})", nullptr},
    {Function::Log, "logf({0})", nullptr},
    {Function::Log2, "log2f({0})", nullptr},
    {Function::Sqrt, "sqrtf({0})", nullptr},
    {Function::Rsqrt, "rsqrtf({0})", nullptr},
    {Function::Sin, "sinf({0})", nullptr},
    {Function::Cos, "cosf({0})", nullptr},
    {Function::Tanh, "tanhf({0})", nullptr},
    {Function::Erf, "erff({0})", nullptr},
    {Function::Floor, "floorf({0})", nullptr},
    {Function::Ceil, "ceilf({0})", nullptr},
};

const char* pattern_for(const Writer& writer, const thread::Map& map, size_t i, Vendor vendor) {
  const DType type = writer.dtype(map.operands.back()[i]);
  // With & and |, LLVM moves AMD's lane masks into vector registers.
  if (type == DType::Bool && vendor == Vendor::Amd) {
    if (map.function == Function::And) return "{0} && {1}";
    if (map.function == Function::Or) return "{0} || {1}";
  }
  if (map.function == Function::Max && map.operands[0][i] == map.operands[1][i]) return "{0}";
  if (map.function == Function::FloorDiv || map.function == Function::Mod) {
    const bool quotient = map.function == Function::FloorDiv;
    const int64_t divisor = writer.literal(map.operands[1][i]).value_or(0);
    if (divisor > 0 && std::has_single_bit(static_cast<uint64_t>(divisor))) {
      return quotient ? "{0} >> {5}" : "{0} & {1} - 1";
    }
    if (map.non_negative)
      return quotient ? "({4}){0} / ({4})nonzero({1})" : "({4}){0} % ({4})nonzero({1})";
  }
  for (const Pattern& pattern : patterns) {
    if (pattern.function != map.function) continue;
    const char* found = is_float(type)        ? pattern.on_floats
                        : type == DType::Bool ? pattern.on_bools
                                              : pattern.on_integers;
    if (found != nullptr) return found;
  }
  throw InternalError(text("there is no {} on {}", name(map.function), name(type)));
}

std::string applied(Writer& writer, const thread::Map& map, size_t i, Vendor vendor) {
  Strings x(3);
  for (size_t k = 0; k < map.operands.size(); ++k) x[k] = writer.element(map.operands[k][i]);
  const Reg last = map.operands.back()[i];
  const bool wide = writer.dtype(last) == DType::I64;
  const int shift = std::countr_zero(static_cast<uint64_t>(writer.literal(last).value_or(1)));
  return text(fmt::runtime(pattern_for(writer, map, i, vendor)), x[0], x[1], x[2],
              wide ? "long long" : "int", wide ? "unsigned long long" : "unsigned", shift);
}

/// Rounds two floats an instruction.
void write_rounding(Writer& writer, const thread::Map& map) {
  const DType to = writer.dtype(map.results[0]);
  const Regs& sources = map.operands[0];
  const auto pair = [&](size_t i) {
    const auto source = [&](size_t k) {
      return k < sources.size() ? writer.element(sources[k]) : "0.0f";
    };
    const std::string low = source(i);
    return text("to_{}({}, {})", name(to), low, source(i + 1));
  };
  Strings words;
  for (size_t i = 0; i < sources.size(); i += 4 / size_in_bytes(to)) {
    words.push_back(pair(i));
    if (size_in_bytes(to) == 1) words.back() = text("({} | {} << 16)", words.back(), pair(i + 2));
  }
  writer.set_words(map.results, words);
}

}  // namespace

std::string converted(const std::string& x, DType from, DType to) {
  if (from == to) return x;
  if (to == DType::Bool) return x + " != 0";
  if (is_float(from) && from != DType::F32) return text("from_{}({})", name(from), x);
  if (from == DType::F32) {
    if (to == DType::U8) return text("min(__float2uint_rz({}), 255u)", x);
    // Only NVIDIA's 32-bit conversion makes 0 of a NaN by itself.
    if (to == DType::I64) return text("({0} != {0} ? 0 : __float2ll_rz({0}))", x);
    return text("__float2int_rz({})", x);
  }
  return text("({}){}{}", type_name(to), x, to == DType::U8 ? " & 0xffu" : "");
}

void write_map(Writer& writer, const thread::Map& map, Vendor vendor) {
  const DType to = writer.dtype(map.results[0]);
  if (map.function != Function::Convert) {
    writer.set_elements(map.results, [&](size_t i) { return applied(writer, map, i, vendor); });
  } else if (is_float(to) && to != DType::F32) {
    write_rounding(writer, map);
  } else {
    writer.set_elements(map.results, [&](size_t i) {
      return converted(writer.element(map.operands[0][i]), writer.dtype(map.operands[0][i]), to);
    });
  }
}

}  // namespace pavo::emit
