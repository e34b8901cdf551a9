#include "verify/recurrence.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::prover {
namespace {

using Kind = Expr::Kind;

constexpr int64_t longest_orbit = 64;
constexpr int64_t most_unrolled = 8;

/// `next - current`, if that does not depend on `current`.
std::optional<Expr> increment(const Expr& next, const Expr& current) {
  const Expr difference = next - current;
  if (!contains(difference, current)) return difference;
  // Conditional updates nest as `select(c, current + 1, current) + 2`.
  for (const Expr& choice : collect(next, Kind::Select)) {
    const Exprs& x = choice.operands();
    const Expr rest = next - choice;
    if (contains(x[0], current) || contains(rest, current)) continue;
    const auto then = increment(x[1], current);
    const auto otherwise = increment(x[2], current);
    if (then && otherwise) return select(x[0], *then, *otherwise) + rest;
  }
  return std::nullopt;
}

Expr table(const std::vector<int64_t>& values, const Expr& index) {
  const Expr step = values.size() > 1 ? Expr(values[1]) - values[0] : 0;
  bool linear = true;
  for (size_t i = 0; i < values.size(); ++i) linear &= (step * i + values[0]).is(values[i]);
  if (linear) return step * index + values[0];
  Expr result = values.back();
  for (size_t i = values.size() - 1; i-- > 0;) result = select(index <= i, values[i], result);
  return result;
}

/// Follows a value that depends on nothing but itself until it repeats, or the loop must have
/// ended.
std::optional<Expr> by_orbit(const Recurrence& recurrence, const Expr& count) {
  std::vector<int64_t> values;
  Expr value = recurrence.initial;
  while (value.is_constant() && values.size() <= longest_orbit) {
    const auto repeat = std::find(values.begin(), values.end(), value.value());
    if (repeat != values.end()) {
      const int64_t lead = repeat - values.begin();
      // From its least value, a ring's table is a straight line.
      std::vector<int64_t> ring(repeat, values.end());
      const int64_t least = std::min_element(ring.begin(), ring.end()) - ring.begin();
      std::rotate(ring.begin(), ring.begin() + least, ring.end());
      const Expr cycle = table(ring, (count - lead - least) % ring.size());
      return lead == 0 ? cycle
                       : select(count < lead, table({values.begin(), repeat}, count), cycle);
    }
    values.push_back(value.value());
    if (static_cast<int64_t>(values.size()) > count.range().high) return table(values, count);
    if (!value.range().within(-(int64_t{1} << 31), int64_t{1} << 31)) break;
    value = substitute(recurrence.next, {{recurrence.current, value}});
  }
  return std::nullopt;
}

std::optional<Expr> by_unrolling(const Recurrence& recurrence, const Expr& count) {
  if (count.range().high > most_unrolled) return std::nullopt;
  Expr value = recurrence.initial;
  Expr result = value;
  for (int64_t trip = 0; trip < count.range().high; ++trip) {
    value = substitute(recurrence.next, {{recurrence.current, value}, {recurrence.trip, trip}});
    result = select(count > trip, value, result);
  }
  return result;
}

/// `x + step`, or 0 once that reaches a bound, from a start that is plainly below the bound.
std::optional<Expr> by_wrapping(const Recurrence& recurrence, const Expr& count) {
  const auto& [initial, current, next, trip] = recurrence;
  if (next.kind() != Kind::Select) return std::nullopt;
  const Exprs& x = next.operands();
  const Expr step = x[x[1].is(0) ? 2 : 1] - current;
  const Expr wraps = x[1].is(0) ? x[0] : !x[0];
  if ((!x[1].is(0) && !x[2].is(0)) || !step.is_constant() || step.value() <= 0) return std::nullopt;
  const bool at_equality = wraps.kind() == Kind::IsZero;
  if (wraps.kind() != Kind::NonNegative && !at_equality) return std::nullopt;
  const auto line = as_line(wraps.operands()[0], current);
  if (!line || (line->slope != 1 && !(at_equality && line->slope == -1))) return std::nullopt;
  const Expr last = -line->rest * line->slope;
  if (at_equality && !(last % step).is(0)) return std::nullopt;
  const Expr period = ceil_div(last, step) + 1;
  const Expr start = initial / step;
  if (period.range().low <= 0 || start * step != initial || start % period != start)
    return std::nullopt;
  return (start + count) % period * step;
}

/// `select(condition, update, current)` is the plain update, on the trips that meet the condition.
std::optional<Expr> by_skipping(const Recurrence& recurrence, const Expr& count, Sums& sums) {
  const auto& [initial, current, next, trip] = recurrence;
  if (next.kind() != Kind::Select) return std::nullopt;
  const Exprs& x = next.operands();
  const bool when_true = x[2] == current;
  const Expr& update = x[when_true ? 1 : 2];
  if ((!when_true && x[1] != current) || contains(x[0], current) || contains(update, trip)) {
    return std::nullopt;
  }
  const Expr updates = max(sums.sum(when_true ? x[0] : !x[0], trip, count), 0);
  return value_after({initial, current, update, trip}, updates, sums);
}

}  // namespace

std::optional<Expr> value_after(const Recurrence& recurrence, const Expr& count, Sums& sums) {
  const auto& [initial, current, next, trip] = recurrence;
  if (!contains(next, current)) {
    return select(count <= 0, initial, substitute(next, {{trip, count - 1}}));
  }
  if (const auto step = increment(next, current)) return initial + sums.sum(*step, trip, count);
  if (next.kind() == Kind::Mod) {
    const Expr& modulus = next.operands()[1];
    const auto step = increment(next.operands()[0], current);
    if (step && !contains(modulus, current) && !contains(modulus, trip)) {
      const Expr wrapped = (initial + sums.sum(*step, trip, count)) % modulus;
      return initial % modulus == initial ? wrapped : select(count <= 0, initial, wrapped);
    }
  }
  if (!contains(next, trip)) {
    if (const auto value = by_wrapping(recurrence, count)) return value;
    if (const auto value = by_orbit(recurrence, count)) return value;
  }
  if (const auto value = by_skipping(recurrence, count, sums)) return value;
  return by_unrolling(recurrence, count);
}

Interval invariant_range(const Recurrence& recurrence) {
  constexpr int rounds_before_widening = 2;
  Interval range = recurrence.initial.range();
  for (int round = 0;; ++round) {
    const Expr value = Expr::variable(text("#within{}..{}", range.low, range.high), range);
    const Interval next = substitute(recurrence.next, {{recurrence.current, value}}).range();
    if (next.within(range.low, range.high)) return range;
    const bool widen = round >= rounds_before_widening;
    if (next.low < range.low) range.low = widen ? -Interval::infinity : next.low;
    if (next.high > range.high) range.high = widen ? Interval::infinity : next.high;
  }
}

}  // namespace pavo::prover
