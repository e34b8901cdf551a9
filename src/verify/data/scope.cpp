#include "verify/data/scope.h"

#include <algorithm>

#include "verify/data/elimination.h"

namespace pavo::prover::data {
namespace {

constexpr std::string_view placeholder_prefix = "$carried.";
constexpr std::string_view unknown_prefix = "$unknown.";

bool is_listed(const Exprs& list, const Expr& expr) {
  return std::find(list.begin(), list.end(), expr) != list.end();
}

}  // namespace

Scope Scope::given(const Expr& condition) const {
  Scope narrower = *this;
  narrower.assumed_ = assumed_ && condition;
  return narrower;
}

bool Scope::never(const Expr& condition) const {
  const Expr whole = assumed_ && condition;
  if (whole.is_false()) return true;
  constexpr int most_unanswered = 10;
  if (shared_->unanswered == most_unanswered) {
    throw Unsupported{
        session_->kernel().span,
        "the solver ran out of steps on this kernel's indices too often to follow its "
        "data; simplify them, or fix the dims with `--shape`"};
  }
  const Session::Answer answer = session_->possible(whole);
  if (answer == Session::Answer::Unknown) ++shared_->unanswered;
  return answer == Session::Answer::No;
}

Expr Scope::settle(const Expr& condition) const {
  // A placeholder can be anything, so the solver would rarely help.
  if (condition.is_constant() || !placeholders_in(condition).empty()) return condition;
  return never(condition) ? 0 : condition;
}

Expr Scope::unify(const Expr& test, const Expr& then, const Expr& otherwise) const {
  const Expr either = select(test, then, otherwise);
  if (either == then || either == otherwise || !placeholders_in(either).empty()) return either;

  const bool logical = then.is_condition() && otherwise.is_condition();
  const Expr differ = logical ? select(then, !otherwise, otherwise) : !equal(then, otherwise);
  if (never(!test && differ)) return then;
  return never(test && differ) ? otherwise : either;
}

Expr Scope::prune(const Expr& expr) const {
  if (expr.kind() != Expr::Kind::Select) return expr;
  const Exprs& parts = expr.operands();
  if (always(parts[0])) return prune(parts[1]);
  return never(parts[0]) ? prune(parts[2]) : expr;
}

Expr Scope::exists(const Binder& binder, const Expr& condition) const {
  const Expr some = binder.start < binder.stop;
  if (binder.variable.is_constant() || !contains(condition, binder.variable)) {
    return some && condition;
  }
  if (const auto exact = eliminate(binder, condition)) return *exact;

  const auto at = [&](const Expr& value) {
    return substitute(condition, {{binder.variable, value}});
  };
  const Scope met = given(in_bounds({binder}) && condition);
  if (met.never(1)) return 0;
  const Expr first = at(binder.start);
  if (met.always(first)) return some && first;
  const Expr last = at(binder.stop - 1);
  if (met.always(last)) return some && last;
  const Expr witness =
      unknown({condition, binder.start, binder.stop}, binder.variable.range(), {binder.variable});
  shared_->witnesses.emplace(witness.name(), Witnessed{witness, binder, condition});
  return some && (first || last || (between(binder.start, witness, binder.stop) && at(witness)));
}

Expr Scope::trying(const Exprs& values, const Expr& condition) const {
  constexpr size_t most_witnesses = 16;
  Exprs tried;
  Exprs known = {condition};
  // What is learnt of one witness may mention others, from reductions further in.
  for (size_t next = 0; next < known.size(); ++next) {
    for (const Expr& use : collect(known[next], Expr::Kind::Apply)) {
      const auto found = shared_->witnesses.find(use.name());
      if (found == shared_->witnesses.end() || is_listed(tried, use)) continue;
      if (tried.size() == most_witnesses) return all_of(known);
      tried.push_back(use);
      const Witnessed& meaning = found->second;
      const auto meets = [&](const Expr& value) {
        Assignment arguments = assign(meaning.function.operands(), use.operands());
        arguments.emplace(meaning.binder.variable, value);
        return in_bounds({meaning.binder}, arguments) && substitute(meaning.condition, arguments);
      };
      Exprs tries;
      for (const Expr& value : values) tries.push_back(meets(value));
      known.push_back(implies(any_of(tries), meets(use)));
    }
  }
  return all_of(known);
}

Expr Scope::unknown(const Exprs& expressions, Interval range, const Exprs& bound) const {
  Exprs arguments;
  const auto add = [&](const Expr& leaf) {
    const auto binds = [&](const Expr& variable) { return contains(leaf, variable); };
    if (std::any_of(bound.begin(), bound.end(), binds) || is_listed(arguments, leaf)) return;
    arguments.push_back(leaf);
  };
  for (const Expr& expr : expressions) {
    for (const Expr& variable : collect(expr, Expr::Kind::Variable)) add(variable);
    // Guesses are tried in a placeholder's place, and the function differs for each.
    for (const Expr& placeholder : placeholders_in(expr)) add(placeholder);
  }
  return Expr::apply(std::string(unknown_prefix) + symbols().fresh("some").name(),
                     std::move(arguments), range);
}

Binder Scope::fresh_binder(const Expr& stop) const {
  const int64_t most = stop.range().high;
  const Interval range{0, most == Interval::infinity ? most : std::max<int64_t>(most - 1, 0)};
  return {symbols().fresh("term", range), 0, stop};
}

Expr make_placeholder(const std::string& name, const Exprs& arguments, Interval range) {
  return Expr::apply(std::string(placeholder_prefix) + name, arguments, range);
}

Exprs placeholders_in(const Expr& expr) {
  Exprs found = collect(expr, Expr::Kind::Apply);
  std::erase_if(found, [](const Expr& x) { return !x.name().starts_with(placeholder_prefix); });
  return found;
}

bool has_unknown(const Expr& expr) {
  const Exprs uses = collect(expr, Expr::Kind::Apply);
  return std::any_of(uses.begin(), uses.end(),
                     [](const Expr& x) { return x.name().starts_with(unknown_prefix); });
}

Expr in_bounds(const Binders& binders, const Assignment& values) {
  Exprs conditions;
  for (const Binder& binder : substitute(binders, values)) {
    conditions.push_back(between(binder.start, binder.variable, binder.stop));
  }
  return all_of(conditions);
}

Exprs variables_of(const Binders& binders) {
  Exprs variables;
  for (const Binder& binder : binders) variables.push_back(binder.variable);
  return variables;
}

Assignment assign(const Exprs& variables, const Exprs& values) {
  Assignment assignment;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (!variables[i].is_constant()) assignment.emplace(variables[i], values.at(i));
  }
  return assignment;
}

Assignment rename(Symbols& symbols, const Exprs& variables) {
  Exprs others;
  for (const Expr& variable : variables) others.push_back(symbols.fresh("other", variable.range()));
  return assign(variables, others);
}

Exprs substitute(const Exprs& expressions, const Assignment& values) {
  Exprs result;
  result.reserve(expressions.size());
  for (const Expr& expr : expressions) result.push_back(substitute(expr, values));
  return result;
}

Binders substitute(const Binders& binders, const Assignment& values) {
  Binders result;
  for (const auto& [variable, start, stop] : binders) {
    result.push_back(
        {substitute(variable, values), substitute(start, values), substitute(stop, values)});
  }
  return result;
}

}  // namespace pavo::prover::data
