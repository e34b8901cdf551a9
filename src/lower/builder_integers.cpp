// The part of the Builder that turns Exprs into instructions.
#include <algorithm>

#include "lower/builder.h"

namespace pavo::lowering {
namespace {

using Kind = Expr::Kind;

size_t slot_of(DType dtype) { return dtype == DType::Bool ? 0 : dtype == DType::I32 ? 1 : 2; }

/// The width in which every operand is exact.
DType operand_width(const Exprs& operands) {
  const bool wide = std::any_of(operands.begin(), operands.end(),
                                [](const Expr& x) { return width_for(x.range()) == DType::I64; });
  return wide ? DType::I64 : DType::I32;
}

}  // namespace

void Builder::remember(const Expr& expr, Placed placed) {
  if (dtype(placed.reg) == DType::U8) return;
  Scope& scope = scopes_[std::max(placed.depth, scopes_.back().floor)];
  scope.computed[slot_of(dtype(placed.reg))].emplace(expr, placed);
}

Builder::Placed Builder::apply(Function function, DType result, const std::vector<Placed>& operands,
                               bool non_negative) {
  thread::Map map{function, {allocate(result)}, {}, non_negative};
  Placed placed{map.results[0], scopes_.back().floor};
  for (const Placed& operand : operands) {
    map.operands.push_back({operand.reg});
    placed.depth = std::max(placed.depth, std::min(operand.depth, depth()));
  }
  scopes_[placed.depth].block.push_back({std::move(map), origin});
  return placed;
}

Builder::Placed Builder::place(const Expr& expr, DType wanted) {
  if (wanted == DType::Bool && !expr.is_condition() && !expr.is(0) && !expr.is(1)) {
    return place(!!expr, wanted);
  }
  if (expr.is_constant()) return {literal(wanted, expr.value()), 0};

  const auto known = [&](DType type) -> std::optional<Placed> {
    for (const Scope& scope : scopes_) {
      const ExprMap<Placed>& computed = scope.computed[slot_of(type)];
      if (const auto found = computed.find(expr); found != computed.end()) return found->second;
    }
    return std::nullopt;
  };
  if (const auto placed = known(wanted)) return *placed;
  std::optional<Placed> exact = known(expr.is_condition() ? DType::Bool : width_for(expr.range()));
  if (!exact) {
    exact = place_natural(expr);
    remember(expr, *exact);
  }
  if (dtype(exact->reg) == wanted) return *exact;
  const Placed converted = apply(Function::Convert, wanted, {*exact});
  remember(expr, converted);
  return converted;
}

Builder::Placed Builder::fold(Function function, const Exprs& operands, DType type) {
  std::vector<Placed> parts;
  for (const Expr& operand : operands) parts.push_back(place(operand, type));
  std::stable_sort(parts.begin(), parts.end(),
                   [](Placed a, Placed b) { return a.depth < b.depth; });
  Placed result = parts[0];
  for (size_t i = 1; i < parts.size(); ++i) result = apply(function, type, {result, parts[i]});
  return result;
}

// Sums and products that fit 32 bits are right in 32 bits even if their parts wrap.
Builder::Placed Builder::place_natural(const Expr& expr) {
  const Exprs& x = expr.operands();
  const DType width = width_for(expr.range());
  switch (expr.kind()) {
    case Kind::Variable: {
      const auto found = bindings_.find(expr);
      expect(found != bindings_.end(), "a variable has a register");
      return {found->second.reg, std::min(found->second.depth, depth())};
    }
    case Kind::Sum: return place_sum(expr);
    case Kind::Product: return fold(Function::Mul, x, width);
    case Kind::Div:
    case Kind::Mod: return place_division(expr);
    case Kind::Min: return fold(Function::Min, x, operand_width(x));
    case Kind::Max: return fold(Function::Max, x, operand_width(x));
    case Kind::Select:
      return apply(Function::Select, width,
                   {place(x[0], DType::Bool), place(x[1], width), place(x[2], width)});
    case Kind::BitAnd: return fold(Function::And, x, width);
    case Kind::BitOr: return fold(Function::Or, x, width);
    case Kind::BitXor: return fold(Function::Xor, x, width);
    case Kind::Pow2:
      return apply(Function::ShiftLeft, width,
                   {place(1, width), place(min(max(x[0], 0), 62), width)});
    case Kind::NonNegative:
    case Kind::IsZero: return place_comparison(expr, false);
    case Kind::Not:
      if (x[0].kind() == Kind::IsZero) return place_comparison(x[0], true);
      return apply(Function::Not, DType::Bool, {place(x[0], DType::Bool)});
    case Kind::And: return fold(Function::And, x, DType::Bool);
    case Kind::Or: return fold(Function::Or, x, DType::Bool);
    default: throw InternalError("this expression has no instructions: " + to_string(expr));
  }
}

// The term that changes most often is added last, so that the rest is shared and hoisted.
Builder::Placed Builder::place_sum(const Expr& sum) {
  const DType width = width_for(sum.range());
  const auto add = [&](const Expr& last) {
    return apply(Function::Add, width, {place(sum - last, width), place(last, width)});
  };
  if (sum.value() != 0) return add(sum.value());
  const Exprs& terms = sum.operands();
  if (terms.size() == 1) {
    return apply(Function::Mul, width,
                 {place(terms[0], width), place(sum.coefficients()[0], width)});
  }
  size_t deepest = 0;
  int greatest_depth = -1;
  for (size_t i = 0; i < terms.size(); ++i) {
    const int term_depth = place(terms[i], width_for(terms[i].range())).depth;
    if (term_depth > greatest_depth) {
      greatest_depth = term_depth;
      deepest = i;
    }
  }
  return add(terms[deepest] * sum.coefficients()[deepest]);
}

// Compares with a literal, so that the masks of a tile's elements share all their arithmetic.
Builder::Placed Builder::place_comparison(const Expr& condition, bool negated) {
  const Expr& difference = condition.operands()[0];
  const int64_t constant = difference.kind() == Kind::Sum ? difference.value() : 0;
  Exprs sides = {-Expr(constant), difference - constant};
  Function order = Function::LessEqual;
  if (!sides[1].range().bounded()) {
    // A 64-bit number may be the largest there is, so nothing is added to it or taken from it.
    const auto [positive, negative] = sides_of(sides[1]);
    if (constant == -1 && condition.kind() == Kind::NonNegative) {
      order = Function::Less;
      sides = {negative, positive};
    } else {
      sides = negative.range().bounded() ? Exprs{negative - constant, positive}
                                         : Exprs{negative, positive + constant};
    }
  } else if (constexpr int64_t far = 1 << 30;
             width_for(sides[1].range()) == DType::I64 && constant > -far && constant < far) {
    // One shared clamp makes each element's comparison a 32-bit one.
    sides[1] = min(max(sides[1], -far), far);
  }
  const DType width = operand_width(sides);
  const Function equality = negated ? Function::NotEqual : Function::Equal;
  return apply(condition.kind() == Kind::IsZero ? equality : order, DType::Bool,
               {place(sides[0], width), place(sides[1], width)});
}

Builder::Placed Builder::place_division(const Expr& expr) {
  const Expr& dividend = expr.operands()[0];
  const Expr& divisor = expr.operands()[1];
  const bool quotient = expr.kind() == Kind::Div;
  const DType width = operand_width({dividend, divisor, expr});
  if (divisor.kind() == Kind::Pow2 && quotient) {
    const Expr shift = min(max(divisor.operands()[0], 0), width == DType::I32 ? 31 : 62);
    return apply(Function::ShiftRight, width, {place(dividend, width), place(shift, width)});
  }
  const Placed top = place(dividend, width);
  const Placed bottom = place(divisor, width);
  const bool non_negative = dividend.range().low >= 0 && divisor.range().low >= 0;
  // The body of a work loop that is not persistent runs only once.
  const int repeats_from =
      std::max(bottom.depth, scopes_.back().floor) + (program_.launch.persistent ? 1 : 2);
  if (!non_negative || width != DType::I32 || divisor.is_constant() || top.depth < repeats_from)
    return apply(quotient ? Function::FloorDiv : Function::Mod, width, {top, bottom}, non_negative);

  // A divisor that is used again and again is inverted once. For a dividend below 2^31, the product
  // with the inverse falls short of the quotient by at most 1.
  const auto left_over = [&](Placed times) {
    return apply(Function::Sub, width, {top, apply(Function::Mul, width, {times, bottom})});
  };
  if (!quotient) return left_over(place(dividend / divisor, width));
  const Placed inverse = place(range_of(width).high / divisor, DType::I64);
  const Placed product = apply(Function::Mul, DType::I64, {place(dividend, DType::I64), inverse});
  const Placed estimate =
      apply(Function::Convert, width,
            {apply(Function::ShiftRight, DType::I64, {product, place(31, DType::I64)})});
  const Placed is_short = apply(Function::LessEqual, DType::Bool, {bottom, left_over(estimate)});
  return apply(Function::Add, width, {estimate, apply(Function::Convert, width, {is_short})});
}

}  // namespace pavo::lowering
