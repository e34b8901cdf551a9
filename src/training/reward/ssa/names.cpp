#include "training/reward/ssa/names.h"

namespace pavo::reward::ssa {
namespace {

using syntax::Expression;
using syntax::Statement;
using Node = Expression::Kind;

void extend(Names::Set& set, const Names::Set& more) { set.insert(more.begin(), more.end()); }

}  // namespace

std::string_view imported_name(const Expression& import) {
  const std::string_view name = import.kind == Node::As ? import.children[1].text : import.text;
  return name.substr(0, name.find('.'));
}

void Names::add(const syntax::Block& block) {
  for (const Statement& statement : block) add(statement);
}

void Names::add(const Statement& statement) {
  using enum Statement::Kind;
  for (const Expression& target : statement.targets) {
    if (statement.kind == Import || statement.kind == ImportFrom) {
      bound.insert(imported_name(target));
    } else if (statement.kind == Global || statement.kind == Nonlocal) {
      (statement.kind == Global ? global : nonlocal).insert(target.text);
    } else {
      bind(target);
      if (target.kind != Node::Name) add(target);
    }
  }
  if (statement.kind == Case) bind(statement.value);
  add(statement.value);
  if (statement.detail) add(*statement.detail);
  for (const Expression& decorator : statement.decorators) add(decorator);
  if (statement.kind != Define && statement.kind != Class) {
    for (const auto* block : {&statement.body, &statement.clauses, &statement.otherwise})
      add(*block);
    return;
  }
  Names inner;
  inner.add(statement.body);
  add_function(statement.parameters, inner);
}

void Names::add(const Expression& expression) {
  if (expression.kind == Node::Lambda) {
    Names inner;
    inner.add(expression.children[0]);
    return add_function(expression.parameters, inner);
  }
  if (expression.kind == Node::Name || expression.kind == Node::Attribute) {
    mentioned.insert(expression.text);
  }
  if (expression.kind == Node::Named) bind(expression.children[0]);
  for (const Expression& child : expression.children) add(child);
}

void Names::bind(const Expression& target) {
  if (target.kind == Node::Name) bound.insert(target.text);
  if (target.kind == Node::Attribute || target.kind == Node::Subscript) return;
  // The first child of a class pattern is the class.
  for (size_t i = target.kind == Node::Call ? 1 : 0; i < target.children.size(); ++i) {
    bind(target.children[i]);
  }
}

void Names::add_function(const std::vector<syntax::Parameter>& parameters, const Names& inner) {
  for (const syntax::Parameter& parameter : parameters) {
    if (parameter.default_value) add(*parameter.default_value);
  }
  extend(mentioned, inner.mentioned);
  extend(read_inside, inner.mentioned);
  for (const Set* set : {&inner.global, &inner.nonlocal, &inner.written_inside}) {
    extend(written_inside, *set);
  }
}

}  // namespace pavo::reward::ssa
