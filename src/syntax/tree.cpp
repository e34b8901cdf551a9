#include "syntax/tree.h"

namespace pavo::syntax {
namespace {

void collect_mentioned(const std::vector<Parameter>& parameters, std::set<std::string>& names);

void collect_mentioned(const Expression& expression, std::set<std::string>& names) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::Name || expression.kind == Kind::Attribute) {
    names.insert(expression.text);
  }
  for (const Expression& child : expression.children) collect_mentioned(child, names);
  collect_mentioned(expression.parameters, names);
}

void collect_mentioned(const std::vector<Parameter>& parameters, std::set<std::string>& names) {
  for (const Parameter& parameter : parameters) {
    if (parameter.annotation) collect_mentioned(*parameter.annotation, names);
    if (parameter.default_value) collect_mentioned(*parameter.default_value, names);
  }
}

}  // namespace

void collect_assigned(const Expression& target, std::set<std::string>& names) {
  if (target.kind == Expression::Kind::Name) names.insert(target.text);
  if (target.kind != Expression::Kind::Tuple) return;
  for (const Expression& item : target.children) collect_assigned(item, names);
}

void collect_assigned(const Block& block, std::set<std::string>& names) {
  for (const Statement& statement : block) {
    for (const Expression& target : statement.targets) collect_assigned(target, names);
    if (statement.kind == Statement::Kind::Define) continue;
    collect_assigned(statement.body, names);
    collect_assigned(statement.otherwise, names);
  }
}

void collect_mentioned(const Statement& statement, std::set<std::string>& names) {
  collect_mentioned(statement.value, names);
  collect_mentioned(statement.parameters, names);
  for (const Expression& target : statement.targets) collect_mentioned(target, names);
  for (const Expression& decorator : statement.decorators) collect_mentioned(decorator, names);
  for (const Statement& inner : statement.body) collect_mentioned(inner, names);
  for (const Statement& inner : statement.otherwise) collect_mentioned(inner, names);
}

}  // namespace pavo::syntax
