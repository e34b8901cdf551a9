// Expressions, other than names and calls.
#include "front/arithmetic.h"
#include "front/claims.h"
#include "front/interpreter.h"
#include "front/subscript.h"
#include "front/views.h"

namespace pavo::front {
namespace {

using Kind = syntax::Expression::Kind;

constexpr int deepest_evaluation = 400;
constexpr int64_t most_steps = 2'000'000;
constexpr int64_t most_unrolled = 65536;
constexpr int deepest_value = 100;
constexpr int64_t held_values_a_step = 8;

}  // namespace

const Span& Interpreter::at(const Span& span) {
  builder_.span = span;
  builder_.span.caller = frame_.caller;
  return builder_.span;
}

Scope* Interpreter::new_scope(const KernelFile* file, Scope* parent) {
  return &scopes_.emplace_back(Scope{file, parent});
}

Override<int> Interpreter::descend(const Span& span) {
  spend(1, span);
  if (depth_ >= deepest_evaluation) {
    builder_.span = span;
    builder_.span.caller = nullptr;
    builder_.fail(text("definitions, calls and expressions are nested too deeply here: the limit "
                       "is {} levels",
                       deepest_evaluation),
                  "shorten the chain of names or helpers that leads here", FindingKind::Resource);
  }
  return {depth_, depth_ + 1};
}

void Interpreter::spend(int64_t steps, const Span& span) {
  steps_ += steps;
  if (steps_ <= most_steps) return;
  builder_.span = span;
  builder_.span.caller = nullptr;
  builder_.fail(text("this kernel is too large to expand: the limit is {} steps", most_steps),
                "loop with `range` in place of pv.static_range or recursion",
                FindingKind::Resource);
}

void Interpreter::weigh(const Object& value, const Span& span) {
  spend(value.held() / held_values_a_step, span);
  if (value.held() <= Tuple::most_values && value.depth() <= deepest_value) return;
  at(span);
  builder_.fail(text("this is {} that holds too much: the limit is {} values in {} levels",
                     value.kind_noun(), Tuple::most_values, deepest_value),
                "use a tile", FindingKind::Resource);
}

Object Interpreter::evaluate_constant(const KernelFile& file, const Expression& expression) {
  const Override mode(builder_.mode, Mode::Module);
  const Override frame(frame_, {new_scope(&file, nullptr)});
  Object value = evaluate(expression);
  at(expression.span);
  return value;
}

Object Interpreter::evaluate(const Expression& expression) {
  Object place = evaluate_place(expression);
  const auto* element = place.as<Gather>();
  if (element == nullptr || !element->shape.empty()) return captured(std::move(place));
  at(expression.span);
  return read_element(*element);
}

Object Interpreter::evaluate_place(const Expression& expression) {
  Object place = evaluate_node(expression);
  weigh(place, expression.span);
  if (builder_.facts != nullptr) {
    builder_.facts->record(expression.source, fact_about(builder_, place));
  }
  return place;
}

Object Interpreter::evaluate_node(const Expression& expression) {
  const Override<int> level = descend(expression.span);
  const std::vector<Expression>& children = expression.children;
  const auto operands = [&] {
    Objects values;
    for (const Expression& child : children) values.push_back(evaluate(child));
    at(expression.span);
    return values;
  };
  at(expression.span);
  switch (expression.kind) {
    case Kind::Name: return look_up(expression.text);
    case Kind::Integer: return Integer{expression.integer};
    case Kind::Real: return Real{expression.real};
    case Kind::Bool: return boolean(expression.integer != 0);
    case Kind::String: return String{expression.text};
    case Kind::None: return {};
    case Kind::Ellipsis: return Ellipsis{};
    case Kind::Tuple: return evaluate_tuple(expression);
    case Kind::Slice: return evaluate_slice(expression);
    case Kind::Call: return evaluate_call(expression);
    case Kind::Attribute: return attribute(operands()[0], expression.text);
    case Kind::Unary: return unary(builder_, expression.operators[0], operands()[0]);
    case Kind::Subscript:
    case Kind::Binary: {
      const Objects pair = operands();
      return expression.kind == Kind::Subscript
                 ? subscript(builder_, pair[0], pair[1])
                 : binary(builder_, expression.operators[0], pair[0], pair[1]);
    }
    case Kind::Compare: return evaluate_chain(expression, 0, evaluate(children[0]));
    case Kind::And:
    case Kind::Or: return evaluate_logical(expression);
    case Kind::Conditional: {
      const Object condition = truth(builder_, evaluate(children[0]));
      at(expression.span);
      return choose(
          condition, [&] { return evaluate(children[1]); }, [&] { return evaluate(children[2]); });
    }
    case Kind::Lambda:
      return make_closure("this lambda", expression.parameters, nullptr, &children[0]);
    case Kind::Comprehension: return evaluate_comprehension(expression);
    default:
      builder_.fail("`*` unpacks only into a tuple or a call", "put it in brackets: (*items,)",
                    FindingKind::Syntax);
  }
}

Object Interpreter::read_element(const Gather& element) {
  return builder_.mode == Mode::Contract ? input_contents(builder_, element)
                                         : load(builder_, element);
}

Object Interpreter::evaluate_slice(const Expression& slice) {
  Slice result{evaluate(slice.children[0]), evaluate(slice.children[1])};
  const Object step = evaluate(slice.children[2]);
  at(slice.span);
  if (!step.is_none() && literal(step) != 1) {
    builder_.fail("a slice cannot have a step",
                  "gather from memory with `start + step * pv.arange(n)`");
  }
  return result;
}

Object Interpreter::evaluate_tuple(const Expression& tuple) {
  Tuple result;
  for (const Expression& item : tuple.children) {
    if (item.kind != Kind::Starred) {
      result.items.push_back(evaluate(item));
      continue;
    }
    for (Object& inner : items_of(evaluate(item.children[0]))) {
      descend(item.span);
      result.items.push_back(std::move(inner));
    }
  }
  return result;
}

Object Interpreter::evaluate_logical(const Expression& expression) {
  const Object left = evaluate(expression.children[0]);
  const Thunk keep = [&] { return left; };
  const Thunk right = [&] { return evaluate(expression.children[1]); };
  if (expression.kind == Kind::And && left.as<Claims>() != nullptr) {
    return both_claims(claims_of(builder_, left), claims_of(builder_, right()));
  }
  at(expression.span);
  const Object condition = truth(builder_, left);
  return expression.kind == Kind::And ? choose(condition, right, keep)
                                      : choose(condition, keep, right);
}

Object Interpreter::evaluate_chain(const Expression& chain, size_t link, const Object& left) {
  const Override<int> level = descend(chain.span);
  const Object right = evaluate(chain.children[link + 1]);
  at(chain.span);
  Object holds = binary(builder_, chain.operators[link], left, right);
  if (link + 1 == chain.operators.size()) return holds;
  const Thunk rest = [&] { return evaluate_chain(chain, link + 1, right); };
  if (number_form(builder_, holds).shape.empty()) return choose(holds, rest, [&] { return holds; });
  return elementwise(builder_, Function::And, {holds, rest()});
}

Objects Interpreter::items_of(const Object& iterable) {
  if (const auto* tuple = iterable.as<Tuple>()) return tuple->items;
  const auto* range = iterable.as<Range>();
  if (range == nullptr) {
    builder_.fail(text("cannot go through the items of {}", builder_.describe(iterable)),
                  "loop over range(...), pv.grid(...) or a tuple");
  }
  for (const Object& bound : {range->start, range->stop, range->step}) {
    if (literal(bound)) continue;
    builder_.fail(text("a range that is unrolled needs constant bounds, but one is {}",
                       builder_.describe(bound)),
                  "use a `for` statement over range(...), which runs on the device");
  }
  const Expr start = *literal(range->start);
  const int64_t step = *literal(range->step);
  const int64_t count = ceil_div((Expr(*literal(range->stop)) - start).value(), step);
  if (count > most_unrolled) {
    builder_.fail(text("{} steps are too many to unroll: the limit is {}", count, most_unrolled),
                  "use a `for` statement over range(...)", FindingKind::Resource);
  }
  spend(std::max<int64_t>(count, 0), builder_.span);
  Objects items;
  for (int64_t i = 0; i < count; ++i) items.emplace_back(Integer{start + i * step});
  return items;
}

Object Interpreter::evaluate_comprehension(const Expression& comprehension) {
  const Override scope(frame_.scope, new_scope(frame_.scope->file, frame_.scope));
  if (builder_.mode == Mode::Contract &&
      evaluate(comprehension.children[1].children[1]).as<Range>() != nullptr) {
    return comprehension_terms(comprehension);
  }
  Tuple result;
  unroll_clauses(comprehension, 1, result.items);
  return result;
}

void Interpreter::unroll_clauses(const Expression& comprehension, size_t clause, Objects& items) {
  const Override<int> level = descend(comprehension.span);
  if (clause == comprehension.children.size()) {
    return items.push_back(evaluate(comprehension.children[0]));
  }
  const Expression& current = comprehension.children[clause];
  const Object value = evaluate(current.children.back());
  at(current.children.back().span);
  if (current.kind == Kind::ForClause) {
    for (const Object& item : items_of(value)) {
      assign(current.children[0], item);
      unroll_clauses(comprehension, clause + 1, items);
    }
    return;
  }
  const std::optional<int64_t> keep = literal(truth(builder_, value));
  if (!keep) {
    builder_.fail("this filter must be known at compile time", "choose values with pv.where");
  }
  if (*keep != 0) unroll_clauses(comprehension, clause + 1, items);
}

Object Interpreter::comprehension_terms(const Expression& comprehension) {
  Terms terms;
  for (size_t i = 1; i < comprehension.children.size(); ++i) {
    const Expression& clause = comprehension.children[i];
    const Object value = evaluate(clause.children.back());
    at(clause.span);
    if (clause.kind == Kind::IfClause) {
      terms.condition = terms.condition && contract_expr(builder_, truth(builder_, value));
      continue;
    }
    const Expression& target = clause.children[0];
    if (value.as<Range>() == nullptr || target.kind != Kind::Name) {
      builder_.fail("a contract's comprehension binds one name to each range",
                    "write `for k in range(...)`");
    }
    bind(target.text, Integer{add_binder(builder_, terms, target.text, *value.as<Range>())});
  }
  terms.element = evaluate(comprehension.children[0]);
  return terms;
}

}  // namespace pavo::front
