#include "verify/sums.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::prover {
namespace {

using Kind = Expr::Kind;

constexpr int most_splits = 8;
constexpr int64_t longest_period = 16;
constexpr int64_t most_enumerated = 32;
constexpr int64_t long_count = 1 << 16;
constexpr size_t most_stepped_back = 2;

/// The variable of every unknown sum, so that two loops with one body share a function.
Expr position() { return Expr::variable("#position", {0, Interval::infinity}); }

/// The first value of the variable past the point where the line crosses from below 0, or to it.
Expr crossing(const Line& line) {
  return line.slope > 0 ? ceil_div(-line.rest, line.slope) : line.rest / -line.slope + 1;
}

}  // namespace

Expr within_ranges(const Exprs& variables, const Exprs& values) {
  Exprs conditions;
  for (size_t i = 0; i < variables.size(); ++i) {
    const Interval range = variables[i].range();
    if (range.low > -Interval::infinity) conditions.push_back(values[i] >= range.low);
    if (range.high < Interval::infinity) conditions.push_back(values[i] <= range.high);
  }
  return all_of(conditions);
}

ExprMap<Expr> replacing(const Exprs& variables, const Exprs& values) {
  ExprMap<Expr> replacements;
  for (size_t i = 0; i < variables.size(); ++i) replacements.emplace(variables[i], values[i]);
  return replacements;
}

std::optional<Line> as_line(const Expr& expr, const Expr& variable) {
  if (expr == variable) return Line{1, 0};
  if (expr.kind() != Kind::Sum) return std::nullopt;
  const auto found = std::find(expr.operands().begin(), expr.operands().end(), variable);
  if (found == expr.operands().end()) return std::nullopt;
  const int64_t slope = expr.coefficients()[found - expr.operands().begin()];
  Expr rest = expr - variable * slope;
  if (contains(rest, variable)) return std::nullopt;
  return Line{slope, std::move(rest)};
}

Expr Sums::sum(const Expr& term, const Expr& variable, const Expr& count) {
  return over(term, {variable, 0, count});
}

Expr Sums::over(const Expr& term, const Stretch& stretch) {
  const auto& [variable, low, high, splits] = stretch;
  if (low == high) return 0;
  if (!contains(term, variable)) return term * (high - low);
  if (term.kind() == Kind::Sum) {
    Expr total = (high - low) * term.value();
    for (size_t i = 0; i < term.operands().size(); ++i) {
      total = total + over(term.operands()[i], stretch) * term.coefficients()[i];
    }
    return total;
  }
  if (term.kind() == Kind::Select && !contains(term.operands()[0], variable)) {
    const Exprs& x = term.operands();
    const Expr then = over(x[1], stretch);
    return select(x[0], then, over(x[2], stretch));
  }
  if (const Expr factor = substitute(term, {{variable, 1}}); factor * variable == term) {
    return factor * ((high * (high - 1) - low * (low - 1)) / 2);
  }
  if (splits < most_splits) {
    if (const auto total = by_threshold(term, stretch)) return *total;
    if (const auto total = by_period(term, stretch)) return *total;
  }
  if (high.range().high > most_enumerated) return unknown(term, stretch);
  Expr total = 0;
  for (int64_t at = 0; at < high.range().high; ++at) {
    total = total + select(between(low, at, high), substitute(term, {{variable, at}}), 0);
  }
  return total;
}

/// Cuts the stretch where a comparison in the term changes its answer.
std::optional<Expr> Sums::by_threshold(const Expr& term, const Stretch& stretch) {
  for (const Kind kind : {Kind::NonNegative, Kind::IsZero, Kind::Min, Kind::Max}) {
    for (const Expr& node : collect(term, kind)) {
      const Exprs& x = node.operands();
      const auto line = as_line(node.is_condition() ? x[0] : x[0] - x[1], stretch.variable);
      if (!line) continue;
      const auto cut = [&](const Line& at) {
        return min(max(crossing(at), stretch.low), stretch.high);
      };
      const auto part = [&](const Expr& value, const Expr& low, const Expr& high) {
        return over(substitute(term, {{node, value}}),
                    {stretch.variable, low, high, stretch.splits + 1});
      };
      Expr first = cut(*line);
      if (kind == Kind::IsZero) {
        Expr second = cut({line->slope, line->rest - 1});
        if (line->slope < 0) std::swap(first, second);
        const Expr before = part(0, stretch.low, first);
        const Expr inside = part(1, first, second);
        return before + inside + part(0, second, stretch.high);
      }
      Expr early = kind == Kind::NonNegative ? 0 : x[kind == Kind::Min ? 0 : 1];
      Expr late = kind == Kind::NonNegative ? 1 : x[kind == Kind::Min ? 1 : 0];
      if (line->slope < 0) std::swap(early, late);
      const Expr before = part(early, stretch.low, first);
      return before + part(late, first, stretch.high);
    }
  }
  return std::nullopt;
}

/// Sums each residue class of a divisor in the term by itself.
std::optional<Expr> Sums::by_period(const Expr& term, const Stretch& stretch) {
  if (stretch.splits > most_splits / 2) return std::nullopt;
  for (const Kind kind : {Kind::Mod, Kind::Div}) {
    for (const Expr& node : collect(term, kind)) {
      const Expr& divisor = node.operands()[1];
      if (!divisor.is_constant() || !divisor.range().within(2, longest_period)) continue;
      if (!as_line(node.operands()[0], stretch.variable)) continue;
      Expr total = 0;
      for (int64_t residue = 0; residue < divisor.value(); ++residue) {
        const Expr member = stretch.variable * divisor + residue;
        total = total + over(substitute(term, {{stretch.variable, member}}),
                             {stretch.variable, ceil_div(stretch.low - residue, divisor),
                              ceil_div(stretch.high - residue, divisor), stretch.splits + 3});
      }
      return total;
    }
  }
  return std::nullopt;
}

Expr Sums::unknown(const Expr& term, const Stretch& stretch) {
  const Expr canonical = substitute(term, {{stretch.variable, position()}});
  // The length gives a sum its range. Long counts go without, so that those of two loops can match.
  const int64_t last = stretch.variable.range().high;
  const bool is_long_count = canonical.is_condition() && last >= long_count;
  const int64_t longest =
      is_long_count || last == Interval::infinity ? Interval::infinity : last + 1;
  auto found = std::find_if(unknowns_.begin(), unknowns_.end(), [&](const Unknown& known) {
    return known.term == canonical && known.longest == longest;
  });
  if (found == unknowns_.end()) {
    Exprs parameters = collect(canonical, Kind::Variable);
    std::erase(parameters, position());
    found =
        unknowns_.insert(found, {text("#sum{}", unknowns_.size()), canonical, parameters, longest});
  }
  const Interval range =
      (Expr::variable("#terms", {0, longest}) * Expr::variable("#each", canonical.range())).range();
  const auto up_to = [&](const Expr& count) {
    Exprs arguments = found->parameters;
    arguments.push_back(count);
    return count.is(0) ? Expr(0) : Expr::apply(found->name, std::move(arguments), range);
  };
  return up_to(stretch.high) - up_to(stretch.low);
}

Exprs Sums::facts_of(const Unknown& sum, const Exprs& applications) {
  const Interval each = sum.term.range();
  Exprs variables = sum.parameters;
  variables.push_back(position());
  const auto is_short_enough = [&](const Expr& application) {
    return sum.longest == Interval::infinity ? 1 : application.operands().back() <= sum.longest;
  };
  Exprs facts;
  for (const Expr& from : applications) {
    const Exprs& arguments = from.operands();
    const Expr& count = arguments.back();
    const Expr meaningful = within_ranges(variables, arguments) && is_short_enough(from);
    const Expr next = from + substitute(sum.term, replacing(variables, arguments));
    // Short sums are exact, so that the smallest counterexample is a true one.
    Expr total = 0;
    for (Exprs at = arguments; const int64_t terms : {0, 1, 2, 3}) {
      at.back() = terms;
      facts.push_back(
          implies(equal(count, terms) && (terms == 0 ? 1 : meaningful), equal(from, total)));
      total = total + substitute(sum.term, replacing(variables, at));
    }
    if (each.bounded()) {
      facts.push_back(implies(meaningful, count * each.low <= from && from <= count * each.high));
    }
    for (const Expr& to : applications) {
      if (to == from) continue;
      const Expr gap = to.operands().back() - count - 1;
      Exprs premises = {meaningful, gap >= 0, is_short_enough(to)};
      for (size_t i = 0; i < sum.parameters.size(); ++i) {
        premises.push_back(equal(arguments[i], to.operands()[i]));
      }
      Exprs conclusions = {implies(equal(gap, 0), equal(to, next))};
      if (each.low > -Interval::infinity) conclusions.push_back(to >= next + gap * each.low);
      if (each.high < Interval::infinity) conclusions.push_back(to <= next + gap * each.high);
      facts.push_back(implies(all_of(premises), all_of(conclusions)));
    }
  }
  return facts;
}

Exprs Sums::facts(const Exprs& applications) const {
  Exprs facts;
  for (const Unknown& sum : unknowns_) {
    Exprs own = applications;
    std::erase_if(own, [&](const Expr& application) { return application.name() != sum.name; });
    // The sums one term shorter tell of the last terms, as an exclusive scan needs.
    for (size_t i = 0, count = own.size(); i < count && count <= most_stepped_back; ++i) {
      Exprs arguments = own[i].operands();
      arguments.back() = arguments.back() - 1;
      own.push_back(own[i].with_operands(std::move(arguments)));
    }
    for (Expr& fact : facts_of(sum, own)) facts.push_back(std::move(fact));
  }
  return facts;
}

}  // namespace pavo::prover
