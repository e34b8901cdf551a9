#include "verify/data/content.h"

#include <cmath>

#include "verify/data/folding.h"

namespace pavo::prover::data {
namespace {

/// Keeps conditions small. Literals beyond this many are treated as unknown numbers.
constexpr size_t most_literals = 8;

bool is_special(double literal) { return literal == 0 || std::isinf(literal); }

void restrict_fields(Fields& fields, const Expr& kept) {
  for (auto& [id, state] : fields) state.present = state.present && kept;
  std::erase_if(fields, [](const auto& entry) { return entry.second.present.is_false(); });
}

FieldSet ids_in(const Fields& left, const Fields& right) {
  FieldSet ids;
  for (const Fields* fields : {&left, &right}) {
    for (const auto& [id, state] : *fields) ids.insert(id);
  }
  return ids;
}

FieldState unite(const Scope& scope, const FieldState& a, const FieldState& b) {
  if (a.present.is_false() || a == b) return b;
  if (b.present.is_false()) return a;
  const Expr present = a.present || b.present;
  return {present, (a.present && a.mixed) || (b.present && b.mixed) || scope.settle(disagree(a, b)),
          scope.given(present).unify(a.present, a.value, b.value)};
}

/// One of the kinds of number that an element may be.
struct Case {
  Number number;
  Expr when;
};

std::vector<Case> cases_of(const Content& content) {
  std::vector<Case> cases;
  for (const auto& [value, when] : content.literals) cases.push_back({{.literal = value}, when});
  const Expr unknown = !content.is_literal();
  if (!unknown.is_false()) cases.push_back({{.positive = content.positive}, unknown});
  return cases;
}

/// The literal that `folded` gives whatever the case, if there is one.
template <typename Fold>
std::optional<double> sole_outcome(const std::vector<Case>& cases, const Fold& folded) {
  std::optional<double> sole;
  for (const Case& other : cases) {
    const std::optional<double> outcome = folded(other.number);
    if (!outcome || (sole && *sole != *outcome)) return std::nullopt;
    sole = outcome;
  }
  return sole;
}

/// Adds the cases in which the result is a literal or NaN.
void fold_literals(Function function, DType type, const Content& a, const Content& b,
                   Content& result) {
  std::vector<Case> left = cases_of(a);
  std::vector<Case> right = cases_of(b);
  // A case that decides the result alone, as 0 does in a product, needs no word of the other side.
  const auto take_decisive = [&](std::vector<Case>& own, const std::vector<Case>& others,
                                 bool is_left) {
    std::erase_if(own, [&](const Case& mine) {
      const auto outcome = sole_outcome(others, [&](const Number& other) {
        return fold(function, type, is_left ? mine.number : other, is_left ? other : mine.number);
      });
      if (outcome) result.add_literal(*outcome, mine.when);
      return outcome.has_value();
    });
  };
  const std::vector<Case> all_left = left;
  take_decisive(left, right, true);
  take_decisive(right, all_left, false);
  for (const Case& x : left) {
    for (const Case& y : right) {
      if (const auto outcome = fold(function, type, x.number, y.number)) {
        result.add_literal(*outcome, x.when && y.when);
      }
    }
  }
}

/// Where `other` is a literal that makes a literal of any finite number, as 0 does in a product.
Expr absorbs(Function function, DType type, const Content& own, const Content& other,
             bool is_left) {
  const Number finite{.positive = own.positive};
  Exprs cases;
  for (const auto& [value, when] : other.literals) {
    const Number literal{.literal = value};
    const auto outcome =
        fold(function, type, is_left ? finite : literal, is_left ? literal : finite);
    const bool decides = is_comparison(function) && std::isinf(value);
    if (decides || (outcome && !std::isnan(*outcome))) cases.push_back(when);
  }
  return any_of(cases);
}

/// The field's value for every value of the binder at which it is present, if that is always one.
std::optional<Expr> steady_value(const Scope& scope, const FieldState& state,
                                 const Binder& binder) {
  if (binder.variable.is_constant() || !contains(state.value, binder.variable)) return state.value;
  const Expr present = in_bounds({binder}) && state.present;
  const auto at = [&](const Expr& expr, const Expr& value) {
    return substitute(expr, {{binder.variable, value}});
  };
  const Expr other = scope.symbols().fresh("other", binder.variable.range());
  const Scope here = scope.given(present);
  if (!here.never(at(scope.assumed() && present, other) &&
                  !equal(state.value, at(state.value, other)))) {
    return std::nullopt;
  }
  const Expr first = at(state.value, binder.start);
  if (here.always(equal(state.value, first))) return first;
  return at(state.value,
            scope.unknown({present, state.value}, binder.variable.range(), {binder.variable}));
}

}  // namespace

FieldState field_of(const Fields& fields, FieldId id) {
  const auto found = fields.find(id);
  return found == fields.end() ? FieldState{} : found->second;
}

Fields substitute(const Fields& fields, const Assignment& values) {
  Fields result;
  // Fields of one tensor are present together, so the last answer is often the next.
  std::pair<Expr, Expr> last;
  for (const auto& [id, state] : fields) {
    if (!(state.present == last.first)) last = {state.present, substitute(state.present, values)};
    if (last.second.is_false()) continue;
    result[id] = {last.second, substitute(state.mixed, values), substitute(state.value, values)};
  }
  return result;
}

Content Content::of_literal(double value) {
  Content content;
  content.add_literal(value, 1);
  return content;
}

Expr Content::is(double literal) const {
  const auto found = literals.find(literal);
  return found == literals.end() ? 0 : found->second;
}

Expr Content::is_literal() const {
  Exprs cases;
  for (const auto& [value, when] : literals) cases.push_back(when);
  return any_of(cases);
}

Expr Content::has_fields() const {
  Exprs cases;
  for (const auto& [id, state] : fields) cases.push_back(state.present);
  return any_of(cases);
}

void Content::add_literal(double value, const Expr& when) {
  if (when.is_false()) return;
  if (std::isnan(value)) {
    garbage = garbage || when;
  } else if (literals.size() < most_literals || is_special(value) || literals.contains(value)) {
    const Expr either = is(value) || when;
    literals[value == 0 ? 0.0 : value] = either;
  } else {
    positive = positive && value > 0;
  }
}

void Content::drop(const FieldSet& consumed) {
  for (const FieldId id : consumed) fields.erase(id);
}

double identity_of(Function function) {
  return function == Function::Max ? -infinity : function == Function::Min ? infinity : 0;
}

Content substitute(const Content& content, const Assignment& values) {
  if (values.empty()) return content;
  Content result{.garbage = substitute(content.garbage, values),
                 .fields = substitute(content.fields, values),
                 .positive = content.positive};
  for (const auto& [value, when] : content.literals) {
    result.add_literal(value, substitute(when, values));
  }
  return result;
}

Content choose(const Scope& scope, const Expr& test, const Content& then,
               const Content& otherwise) {
  if (test.is_constant()) return test.is_false() ? otherwise : then;
  // The writers of a ring say the same thing in different words, and one wording will do.
  const auto either_of = [&](const Expr& a, const Expr& b) {
    return a.is_constant() || b.is_constant() ? select(test, a, b) : scope.unify(test, a, b);
  };
  const auto above_zero = [](const Content& x) { return x.positive || x.is_literal().is_true(); };
  Content result{.garbage = select(test, then.garbage, otherwise.garbage),
                 .positive = above_zero(then) && above_zero(otherwise)};
  for (const Content* side : {&then, &otherwise}) {
    for (const auto& [value, when] : side->literals) {
      if (result.literals.contains(value)) continue;
      result.add_literal(value, either_of(then.is(value), otherwise.is(value)));
    }
  }
  for (const FieldId id : ids_in(then.fields, otherwise.fields)) {
    const FieldState a = field_of(then.fields, id);
    const FieldState b = field_of(otherwise.fields, id);
    FieldState either = a.present.is_false() ? b : a;
    either.present = either_of(a.present, b.present);
    if (!a.present.is_false() && !b.present.is_false()) {
      either.mixed = select(test, a.mixed, b.mixed);
      either.value = scope.given(either.present).unify(test, a.value, b.value);
    }
    if (!either.present.is_false()) result.fields[id] = either;
  }
  return result;
}

Content without_finite_literals(Content content) {
  std::erase_if(content.literals, [&](const auto& entry) {
    if (entry.first < 0 && !is_special(entry.first)) content.positive = false;
    return !is_special(entry.first);
  });
  return content;
}

Content transform(Function function, DType type, const Content& operand) {
  const bool keeps_sign = (function == Function::Convert && is_float(type)) ||
                          function == Function::Sqrt || function == Function::Rsqrt;
  Content result{.garbage = operand.garbage,
                 .fields = operand.fields,
                 .positive = function == Function::Exp || function == Function::Exp2 ||
                             (keeps_sign && operand.positive)};
  for (const auto& [value, when] : operand.literals) {
    if (const auto outcome = fold(function, type, value)) result.add_literal(*outcome, when);
  }
  return result;
}

Content combine(const Scope& scope, Function function, DType type, const Content& left,
                const Content& right) {
  const auto above_zero = [](const Content& x) {
    return (x.positive || x.is_literal().is_true()) &&
           (x.literals.empty() || x.literals.begin()->first > 0);
  };
  const bool keeps_sign =
      function == Function::Add || function == Function::Mul || function == Function::Div;
  Content result{.positive = keeps_sign && above_zero(left) && above_zero(right)};
  fold_literals(function, type, left, right, result);
  result.garbage = left.garbage || right.garbage || scope.settle(result.garbage);

  Fields a = left.fields;
  Fields b = right.fields;
  restrict_fields(a, !absorbs(function, type, left, right, true));
  restrict_fields(b, !absorbs(function, type, right, left, false));
  const Scope usable = scope.given(!result.garbage);
  for (const FieldId id : ids_in(a, b)) {
    result.fields[id] = unite(usable, field_of(a, id), field_of(b, id));
  }
  return result;
}

Expr disagree(const FieldState& left, const FieldState& right) {
  return left.present && right.present && !equal(left.value, right.value);
}

FieldSet varying_fields(const Scope& scope, const Content& content, const Binder& binder) {
  FieldSet varying;
  for (auto [id, state] : content.fields) {
    // What a carried value brings round from the trip before is no evidence of variation.
    Assignment ignored;
    for (const Expr& part : {state.present, state.value}) {
      for (const Expr& placeholder : placeholders_in(part)) ignored.emplace(placeholder, 0);
    }
    state.present = substitute(state.present, ignored);
    state.value = substitute(state.value, ignored);
    if (!steady_value(scope, state, binder)) varying.insert(id);
  }
  return varying;
}

Content reduce(const Scope& scope, Function function, const Content& content,
               const Binder& binder) {
  const auto some = [&](const Expr& when) { return scope.exists(binder, when); };
  const double identity = identity_of(function);
  Content result{.garbage = scope.settle(some(content.garbage))};
  result.add_literal(identity, scope.settle(scope.for_all(binder, content.is(identity))));

  const Expr highest = identity == infinity ? 0 : scope.settle(some(content.is(infinity)));
  const Expr lowest = identity == -infinity ? 0 : scope.settle(some(content.is(-infinity)));
  result.add_literal(infinity, highest);
  result.add_literal(-infinity, lowest);
  result.garbage = result.garbage || (highest && lowest);

  ExprMap<Expr> anywhere;
  for (const auto& [id, state] : content.fields) {
    if (!anywhere.contains(state.present)) anywhere.emplace(state.present, some(state.present));
    const std::optional<Expr> value = steady_value(scope, state, binder);
    result.fields[id] = {anywhere.at(state.present), value ? some(state.present && state.mixed) : 1,
                         value.value_or(0)};
  }
  restrict_fields(result.fields, !highest && !lowest);
  return result;
}

}  // namespace pavo::prover::data
