#include "verify/data/inverse.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "ir/grouping.h"
#include "ir/offsets.h"

namespace pavo::prover::data {
namespace {

using Kind = Expr::Kind;

constexpr int64_t widest_tile = 1 << 16;

/// Only the left side has unknowns.
struct Equation {
  Expr left;
  Expr right;
};

/// One digit of a mixed-radix index.
struct Place {
  Expr digit;
  Expr weight;
};

/// Orders weights as if every variable were huge.
struct Magnitude {
  size_t degree = 0;
  int64_t factor = 0;
  bool negative = false;

  bool operator<(const Magnitude& other) const {
    return degree != other.degree ? degree < other.degree : factor < other.factor;
  }
};

Magnitude magnitude(const Expr& weight) {
  const auto degree = [](const Expr& x) {
    return x.kind() == Kind::Product ? x.operands().size() : 1;
  };
  if (weight.is_constant()) return {0, std::abs(weight.value()), weight.value() < 0};
  if (weight.kind() != Kind::Sum) return {degree(weight), 1, false};
  Magnitude leading;
  for (size_t i = 0; i < weight.operands().size(); ++i) {
    const int64_t coefficient = weight.coefficients()[i];
    const Magnitude term{degree(weight.operands()[i]), std::abs(coefficient), coefficient < 0};
    leading = std::max(leading, term);
  }
  return leading;
}

bool is_digit(const Expr& expr) { return expr.kind() == Kind::Div || expr.kind() == Kind::Mod; }

class Solver {
 public:
  Solver(const Contract& contract, Binders unknowns, const Expr& guard, Prefer prefer)
      : contract_(contract),
        unknowns_(std::move(unknowns)),
        conditions_(guard.kind() == Kind::And ? guard.operands() : Exprs{guard}),
        prefer_(prefer) {
    std::erase_if(unknowns_, [](const Binder& binder) { return binder.variable.is_constant(); });
    // The counter of a loop with one trip would otherwise take a digit that belongs to another.
    for (const Binder& binder : Binders(unknowns_)) {
      if (binder.start.is_constant() && (binder.stop - binder.start).is(1))
        settle(binder.variable, binder.start);
    }
  }

  void add(const Expr& left, const Expr& right) { equations_.push_back({left, right}); }

  Assignment solve() {
    // Each step removes an unknown or takes an equation apart, from the surest to the boldest.
    // The simplifier could in principle put it together again, so the steps are limited.
    for (int steps_left = 200; !unknowns_.empty(); --steps_left) {
      refresh();
      if (steps_left > 0 && (deduce() || guess())) continue;
      const Binder outermost = unknowns_.front();
      settle(outermost.variable, preferred_end(outermost));
    }
    return solution_;
  }

 private:
  bool deduce() {
    return find_sequence() || find_position() || step(&Solver::peel) ||
           step(&Solver::join_digits) || split_simplest() || step(&Solver::shift_remainder) ||
           read_above_swizzle() || take_equality();
  }
  bool guess() { return step(&Solver::guess_from_digit); }

  /// Supposes that `offsets[b] + i` is a row of sequence b. If b is itself found by a search of the
  /// items, the item is left to the equations.
  bool find_sequence() {
    for (const auto& [left, right] : equations_) {
      if (left.kind() != Kind::Sum || contract_.offsets.empty()) continue;
      for (size_t i = 0; i < left.operands().size(); ++i) {
        const Expr& term = left.operands()[i];
        if (term.kind() != Kind::Apply || left.coefficients()[i] != 1 || is_known(term) ||
            offsets_named(contract_, term.name()) == nullptr) {
          continue;
        }
        const Equation found{term.operands().at(0), sequence_at(term.name(), right, by_rows)};
        const Assignment placed = {{found.left, found.right}};
        for (Equation& equation : equations_) equation.left = substitute(equation.left, placed);
        conditions_ = substitute(conditions_, placed);
        unknowns_ = with_bounds(placed);
        if (found.left.kind() != Kind::Apply) equations_.push_back(found);
        return true;
      }
    }
    return false;
  }

  /// Where `groups.row[x]` and `groups.column[x]` are known, x is their `groups.place`.
  bool find_position() {
    for (const Grouping& grouping : contract_.groupings) {
      const auto equation_for = [&](int tensor) {
        return std::ranges::find_if(equations_, [&](const Equation& x) {
          return x.left.kind() == Kind::Apply && x.left.name() == contract_.tensors[tensor].name;
        });
      };
      const auto row = equation_for(grouping.row);
      const auto column = equation_for(grouping.column);
      if (row == equations_.end() || column == equations_.end()) continue;
      const Expr batch = batch_of(contract_, grouping, row->left);
      if (!is_known(batch)) continue;
      *row = {row->left.operands().back(),
              element_of(contract_, grouping, grouping.place, batch, {row->right, column->right})};
      equations_.erase(column);
      return true;
    }
    return false;
  }

  Binders with_bounds(const Assignment& values) const {
    Binders binders = unknowns_;
    for (Binder& binder : binders) {
      binder.start = substitute(binder.start, values);
      binder.stop = substitute(binder.stop, values);
    }
    return binders;
  }

  /// Makes an equation of an equality in the guard.
  bool take_equality() {
    const auto found = std::find_if(conditions_.begin(), conditions_.end(),
                                    [](const Expr& x) { return x.kind() == Kind::IsZero; });
    if (found == conditions_.end()) return false;
    add(found->operands()[0], 0);
    conditions_.erase(found);
    return true;
  }

  /// The first or last value of an unknown that the guard's linear bounds allow.
  Expr preferred_end(const Binder& binder) const {
    const bool last = prefer_ == Prefer::Last;
    Expr end = known_or_zero(last ? binder.stop - 1 : binder.start);
    for (const Expr& condition : substitute(conditions_, solution_)) {
      if (condition.kind() != Kind::NonNegative) continue;
      const auto [offset, places] = decompose(condition.operands()[0]);
      if (places.size() != 1 || places[0].digit != binder.variable ||
          !places[0].weight.is_constant())
        continue;
      const int64_t slope = places[0].weight.value();
      if (last && slope < 0) end = min(end, offset / -slope);
      if (!last && slope > 0) end = max(end, ceil_div(-offset, slope));
    }
    return end;
  }

  /// In `x ^ f(x)`, the bits above those of `f(x)` are x's own, and a swizzle reads only those.
  bool read_above_swizzle() {
    for (const auto& [left, right] : equations_) {
      if (left.kind() != Kind::BitXor) continue;
      for (const int side : {0, 1}) {
        const Interval flipped = left.operands()[side].range();
        if (!flipped.within(0, widest_tile)) continue;
        const auto unit =
            static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(flipped.high) + 1));
        const Equation above{left.operands()[1 - side] / unit, right / unit};
        if (is_known(substitute(above.left, known_))) continue;
        equations_.push_back(above);
        return true;
      }
    }
    return false;
  }

  bool is_known(const Expr& expr) const {
    return std::none_of(unknowns_.begin(), unknowns_.end(),
                        [&](const Binder& binder) { return contains(expr, binder.variable); });
  }

  Expr known_or_zero(const Expr& expr) const {
    Expr value = substitute(expr, solution_);
    return is_known(value) ? value : 0;
  }

  /// The greatest value of a digit, if that is known.
  std::optional<Expr> top(const Expr& digit) const {
    for (const Binder& binder : unknowns_) {
      if (!(binder.variable == digit)) continue;
      const Expr stop = substitute(binder.stop, solution_);
      if (is_known(stop)) return stop - 1;
    }
    return digit.range().bounded() ? std::optional<Expr>(digit.range().high) : std::nullopt;
  }

  void settle(const Expr& variable, const Expr& value) {
    const Expr solved = variable;
    solution_.emplace(solved, value);
    std::erase_if(unknowns_, [&](const Binder& binder) { return binder.variable == solved; });
  }

  /// Supposes that no `min` or `max` with a known number takes effect, other than in a divisor.
  Expr unclamped(const Expr& expr) const {
    if (is_known(expr) || expr.kind() == Kind::Variable || expr.kind() == Kind::Apply) return expr;
    Exprs operands = expr.operands();
    if (expr.kind() == Kind::Min || expr.kind() == Kind::Max) {
      for (const int side : {0, 1}) {
        if (is_known(operands[side])) return unclamped(operands[1 - side]);
      }
    }
    const bool descends = is_digit(expr) || expr.kind() == Kind::Sum;
    const size_t count = !descends ? 0 : is_digit(expr) ? 1 : operands.size();
    for (size_t i = 0; i < count; ++i) operands[i] = unclamped(operands[i]);
    return operands == expr.operands() ? expr : expr.with_operands(operands);
  }

  /// Puts the variables and digits that are known into the other equations.
  void refresh() {
    known_ = solution_;
    for (const auto& [left, right] : equations_) {
      if (is_digit(left) && !is_known(substitute(left, solution_))) known_.emplace(left, right);
    }
    for (Equation& equation : equations_) {
      const Expr& left = equation.left;
      equation.left = is_digit(left) ? left.with_operands(substitute(left.operands(), known_))
                                     : substitute(left, known_);
      equation.left = unclamped(equation.left);
    }
    std::erase_if(equations_, [&](const Equation& equation) { return is_known(equation.left); });
  }

  /// Applies a rule to the first equation that it fits, which it replaces.
  bool step(bool (Solver::*rule)(const Equation&)) {
    for (size_t i = 0; i < equations_.size(); ++i) {
      if (!(this->*rule)(Equation(equations_[i]))) continue;
      equations_.erase(equations_.begin() + static_cast<ptrdiff_t>(i));
      return true;
    }
    return false;
  }

  /// Undoes the outermost operation, where that leaves no choice.
  bool peel(const Equation& equation) {
    const auto& [left, right] = equation;
    const Exprs& operands = left.operands();
    switch (left.kind()) {
      case Kind::Variable: settle(left, right); return true;
      case Kind::Apply:
        if (right.kind() != Kind::Apply || right.name() != left.name()) return false;
        for (size_t i = 0; i < operands.size(); ++i) add(operands[i], right.operands()[i]);
        return true;
      case Kind::Select:
        // A masked load, whose other value is hardly what is wanted.
        if (operands[1].kind() != Kind::Apply || !operands[2].is_constant()) return false;
        add(operands[1], right);
        return true;
      case Kind::BitXor:
        for (const int side : {0, 1}) {
          if (!is_known(operands[side])) continue;
          add(operands[1 - side], bit_xor(right, operands[side]));
          return true;
        }
        return false;
      default: return false;
    }
  }

  /// Puts a number together from its quotient and remainder.
  bool join_digits(const Equation& equation) {
    if (equation.left.kind() != Kind::Mod) return false;
    const Expr& number = equation.left.operands()[0];
    const Expr& radix = equation.left.operands()[1];
    const Expr quotient = substitute(number / radix, known_);
    if (!is_known(radix) || !is_known(quotient)) return false;
    add(number, quotient * radix + equation.right);
    return true;
  }

  /// Turns `(known + x) % radix == r` into an equation for `x % radix`.
  bool shift_remainder(const Equation& equation) {
    const auto& [left, right] = equation;
    if (left.kind() != Kind::Mod || !is_known(left.operands()[1])) return false;
    const Expr& radix = left.operands()[1];
    const auto [offset, places] = decompose(left.operands()[0]);
    const Expr sign = magnitude(places.front().weight).negative ? -1 : 1;
    if (offset.is(0) && sign.is(1)) return false;
    add((left.operands()[0] - offset) * sign % radix, (right - offset) * sign % radix);
    return true;
  }

  /// Picks one of the numbers that have a given digit.
  bool guess_from_digit(const Equation& equation) {
    const auto& [left, right] = equation;
    if (!is_digit(left) || !is_known(left.operands()[1])) return false;
    const Expr& number = left.operands()[0];
    const Expr& radix = left.operands()[1];
    if (left.kind() == Kind::Div) {
      add(number, right * radix + (prefer_ == Prefer::Last ? radix - 1 : 0));
      return true;
    }
    const auto last = prefer_ == Prefer::Last ? top(number) : std::nullopt;
    add(number, last ? *last - (*last - right) % radix : right);
    return true;
  }

  /// The known part of a polynomial, and its unknown digits, the most significant first.
  std::pair<Expr, std::vector<Place>> decompose(const Expr& sum) const {
    const bool several = sum.kind() == Kind::Sum;
    const Exprs terms = several ? sum.operands() : Exprs{sum};
    Expr offset = several ? sum.value() : 0;
    std::vector<Place> places;
    for (size_t i = 0; i < terms.size(); ++i) {
      Place place{1, several ? sum.coefficients()[i] : 1};
      const bool product = terms[i].kind() == Kind::Product;
      for (const Expr& factor : product ? terms[i].operands() : Exprs{terms[i]}) {
        Expr& part = is_known(factor) ? place.weight : place.digit;
        part = part * factor;
      }
      const auto same = std::find_if(places.begin(), places.end(), [&](const Place& other) {
        return other.digit == place.digit;
      });
      if (place.digit.is(1)) {
        offset = offset + place.weight;
      } else if (same != places.end()) {
        same->weight = same->weight + place.weight;
      } else {
        places.push_back(place);
      }
    }
    std::stable_sort(places.begin(), places.end(), [](const Place& a, const Place& b) {
      return magnitude(b.weight) < magnitude(a.weight);
    });
    return {offset, places};
  }

  /// Splits the polynomial with the fewest digits, since its answers may simplify the others.
  bool split_simplest() {
    std::optional<size_t> best;
    size_t fewest = 0;
    for (size_t i = 0; i < equations_.size(); ++i) {
      const Expr& left = equations_[i].left;
      if (left.kind() != Kind::Sum && left.kind() != Kind::Product) continue;
      const std::vector<Place> places = decompose(left).second;
      if (places.front().digit == left) continue;
      size_t cost = places.size();
      for (size_t p = 1; p < places.size(); ++p) {
        if (!(magnitude(places[p].weight) < magnitude(places[p - 1].weight))) cost += 100;
      }
      if (best && cost >= fewest) continue;
      best = i;
      fewest = cost;
    }
    if (!best) return false;
    const Equation equation = equations_[*best];
    equations_.erase(equations_.begin() + static_cast<ptrdiff_t>(*best));
    split(equation);
    return true;
  }

  void split(const Equation& equation) {
    const auto [offset, places] = decompose(equation.left);
    // Each digit is counted from the end of its range at which it adds least.
    Expr rest = equation.right - offset;
    Exprs origins;
    for (const auto& [digit, weight] : places) {
      const Expr low = digit.range().bounded() ? digit.range().low : 0;
      const bool leads = origins.empty();
      origins.push_back(leads ? 0 : magnitude(weight).negative ? top(digit).value_or(0) : low);
      rest = rest - weight * origins.back();
    }
    for (size_t i = 0; i < places.size(); ++i) {
      const auto& [digit, weight] = places[i];
      const Expr sign = magnitude(weight).negative ? -1 : 1;
      const int64_t slack = sign.is(1) ? slack_below(places, i, offset) : 0;
      Expr count = (rest + slack) / (weight * sign);
      if (const auto last = top(digit); last && overlaps(places, i)) {
        count = min(count, *last - origins[i]);
        rest = rest - count * weight;
      } else {
        rest = (rest + slack) % (weight * sign) - slack;
      }
      add(digit, origins[i] + count * sign);
    }
  }

  /// What the digits after `first` can add up to.
  static Interval span_below(const std::vector<Place>& places, size_t first) {
    Expr below = 0;
    for (size_t i = first + 1; i < places.size(); ++i) {
      below = below + places[i].digit * places[i].weight;
    }
    return below.range();
  }

  /// Whether the digits after `first` reach past its weight, as in windows that overlap.
  static bool overlaps(const std::vector<Place>& places, size_t first) {
    const auto is_variable = [](const Place& x) { return x.digit.kind() == Kind::Variable; };
    const Interval below = span_below(places, first);
    const Expr& weight = places[first].weight;

    return weight.is_constant() && weight.value() > 0 && below.within(0, widest_tile) &&
           below.high >= weight.value() &&
           std::all_of(places.begin() + static_cast<ptrdiff_t>(first) + 1, places.end(),
                       is_variable);
  }

  /// The part of a constant offset that cannot carry into the leading digit. Leaving it out of the
  /// division gives all the parts of an unrolled loop one quotient, which the solver needs.
  static int64_t slack_below(const std::vector<Place>& places, size_t first, const Expr& offset) {
    const Expr& weight = places[first].weight;
    if (first > 0 || !weight.is_constant()) return 0;
    const bool has_constant = offset.is_constant() || offset.kind() == Kind::Sum;
    const int64_t slack = has_constant ? floor_mod(offset.value(), weight.value()) : 0;
    return span_below(places, first).within(0, weight.value() - 1 - slack) ? slack : 0;
  }

  const Contract& contract_;
  Binders unknowns_;
  Exprs conditions_;
  Prefer prefer_;
  std::vector<Equation> equations_;
  Assignment solution_;
  Assignment known_;  ///< The solution, and the digits that equations give.
};

}  // namespace

Assignment invert(const Symbols& symbols, const Binders& unknowns, const Exprs& values,
                  const Exprs& targets, const Expr& guard, Prefer prefer) {
  Solver solver(symbols.kernel().contract, unknowns, guard, prefer);
  for (size_t i = 0; i < values.size(); ++i) solver.add(values[i], targets.at(i));
  return solver.solve();
}

std::optional<Assignment> exact_inverse(Symbols& symbols, const Binders& unknowns,
                                        const Exprs& values, const Exprs& targets) {
  Exprs any;
  for (const Expr& value : values) any.push_back(symbols.fresh("target", value.range()));
  Assignment inverse = invert(symbols, unknowns, values, any);
  for (auto& [unknown, solution] : inverse) {
    if (substitute(solution, assign(any, values)) != unknown) return std::nullopt;
    solution = substitute(solution, assign(any, targets));
  }
  return inverse;
}

}  // namespace pavo::prover::data
