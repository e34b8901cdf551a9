#include "runtime/formula.h"

#include <algorithm>
#include <array>

#include "base/finding.h"

namespace pavo::runtime {
namespace {

/// Python's quotient, for a divisor other than -1.
template <typename Integer>
Integer quotient(Integer a, Integer b) {
  if (b == 0) return 0;
  // Nearly every divisor is a tile size or an alignment, and dividing is slow.
  if (b > 0 && b <= INT32_MAX && (b & (b - 1)) == 0) {
    return a >> __builtin_ctz(static_cast<unsigned>(b));
  }
  return a % b != 0 && (a < 0) != (b < 0) ? a / b - 1 : a / b;
}

template <typename Integer>
Integer remainder(Integer a, Integer b) {
  if (b == 0) return a;
  if (b == -1) return 0;
  if (b > 0 && (b & (b - 1)) == 0) return a & (b - 1);
  return a % b != 0 && (a < 0) != (b < 0) ? a % b + b : a % b;
}

}  // namespace

Formula::Formula(const Expr& expr, const ExprMap<int>& slots) {
  ExprMap<int> known;
  const int result = translate(expr, slots, known);
  expect(result + 1 == steps_.size(), "a formula's last step is not its result");
}

int Formula::add(Step step) {
  steps_.push_back(step);
  return static_cast<int>(steps_.size()) - 1;
}

int Formula::translate(const Expr& expr, const ExprMap<int>& slots, ExprMap<int>& known) {
  using enum Expr::Kind;
  if (const auto found = known.find(expr); found != known.end()) return found->second;
  const Expr::Kind kind = expr.kind();
  std::vector<int> x;
  for (const Expr& operand : expr.operands()) x.push_back(translate(operand, slots, known));

  int result = 0;
  if (kind == Constant) {
    result = add({Constant, 0, 0, expr.value()});
  } else if (kind == Variable || kind == Apply) {
    const auto slot = slots.find(expr);
    if (slot == slots.end()) throw InternalError("a launch does not know " + to_string(expr));
    result = add({Variable, 0, 0, slot->second});
  } else if (kind == Sum) {
    result = translate(expr.value(), slots, known);
    for (size_t i = 0; i < x.size(); ++i) result = add({Sum, result, x[i], expr.coefficients()[i]});
  } else if (kind == Select) {
    result = add({Select, x[1], x[2], x[0]});
  } else {
    result = add({kind, x[0], x[x.size() > 1 ? 1 : 0]});
    for (size_t i = 2; i < x.size(); ++i) result = add({kind, result, x[i]});
  }
  return known[expr] = result;
}

template <typename Integer>
bool Formula::run(const int64_t* slots, Integer* results) const {
  using enum Expr::Kind;
  Integer* next = results;
  *next = 0;  // A first step has no operands, but they are read.
  bool overflow = false;
  for (const Step& step : steps_) {
    const Integer a = results[step.a];
    const Integer b = results[step.b];
    Integer result = 0;
    switch (step.kind) {
      case Constant: result = step.number; break;
      case Variable:
      case Apply: result = slots[step.number]; break;
      case Sum:
        overflow |= __builtin_mul_overflow(b, Integer{step.number}, &result);
        overflow |= __builtin_add_overflow(a, result, &result);
        break;
      case Product: overflow |= __builtin_mul_overflow(a, b, &result); break;
      case Div:
        if (b == -1) {
          overflow |= __builtin_sub_overflow(Integer{0}, a, &result);
        } else {
          result = quotient(a, b);
        }
        break;
      case Mod: result = remainder(a, b); break;
      case Min: result = std::min(a, b); break;
      case Max: result = std::max(a, b); break;
      case Select: result = results[step.number] != 0 ? a : b; break;
      case BitAnd: result = a & b; break;
      case BitOr: result = a | b; break;
      case BitXor: result = a ^ b; break;
      case Pow2: result = Integer{1} << std::clamp<Integer>(a, 0, 62); break;
      case NonNegative: result = a >= 0; break;
      case IsZero:
      case Not: result = a == 0; break;
      case And: result = a != 0 && b != 0; break;
      case Or: result = a != 0 || b != 0; break;
    }
    *next++ = result;
  }
  return !overflow;
}

int64_t Formula::evaluate(const int64_t* slots) const {
  std::array<int64_t, 512> narrow;
  if (steps_.size() <= narrow.size() && run(slots, narrow.data())) return narrow[steps_.size() - 1];
  std::vector<__int128> wide(steps_.size());
  if (!run(slots, wide.data()) || wide.back() != static_cast<int64_t>(wide.back())) {
    throw ExprOverflow();
  }
  return static_cast<int64_t>(wide.back());
}

}  // namespace pavo::runtime
