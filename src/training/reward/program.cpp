#include "training/reward/program.h"

#include <algorithm>

#include "training/reward/ssa/names.h"

namespace pavo::reward {
namespace {

using syntax::Expression;
using syntax::Statement;
using Node = Expression::Kind;

/// The body that a statement is in.
struct Scope {
  const Statement* function = nullptr;
  ssa::Names::Set locals;  ///< Other than its parameters.
};

/// It calls something or, in a function, depends on more than the function's own constants.
bool acts(const Expression& expression, const Scope& scope) {
  if (expression.kind == Node::Call) return true;
  if (expression.kind == Node::Name) {
    return scope.function != nullptr && !scope.locals.contains(expression.text) &&
           expression.text != "NotImplemented";
  }
  static const Statement lambda;
  if (expression.kind == Node::Lambda) return acts(expression.children[0], {&lambda});
  return std::ranges::any_of(expression.children,
                             [&](const Expression& each) { return acts(each, scope); });
}

bool has_work(const syntax::Block& block, const Scope& scope);

bool has_work(const Statement& statement, const Scope& scope) {
  using enum Statement::Kind;
  const Expression& value = statement.value;
  switch (statement.kind) {
    case Define: {
      ssa::Names names;
      names.add(statement.body);
      for (const syntax::Parameter& parameter : statement.parameters)
        names.bound.erase(parameter.name);
      return has_work(statement.body, {&statement, names.bound});
    }
    case Return: {
      const bool takes_nothing = scope.function != nullptr && scope.function->parameters.empty();
      return acts(value, scope) ||
             (takes_nothing && value.kind != Node::None && value.kind != Node::Ellipsis);
    }
    case Assign:
    case Annotate:
    case Augment:
      return acts(value, scope) ||
             (statement.targets[0].kind != Node::Name && acts(statement.targets[0], scope));
    case Evaluate: {
      if (value.kind != Node::Call) return value.kind != Node::Name && acts(value, scope);
      const std::string& callee = value.children[0].text;
      // What a call such as `main()` does is counted where that is defined.
      const bool only_starts = scope.function == nullptr && value.children.size() == 1 &&
                               value.children[0].kind == Node::Name;
      return !only_starts && callee != "exit" && callee != "_exit";
    }
    case Delete: return statement.targets[0].kind != Node::Name;
    case If:
    case While:
      if (value.kind == Node::Bool || value.kind == Node::Integer) {
        return has_work(value.integer != 0 ? statement.body : statement.otherwise, scope);
      }
      [[fallthrough]];
    case For:
    case Match:
    case Assert:
      if (scope.function != nullptr && acts(value, scope)) return true;
      [[fallthrough]];
    default:
      return has_work(statement.body, scope) || has_work(statement.clauses, scope) ||
             has_work(statement.otherwise, scope);
  }
}

bool has_work(const syntax::Block& block, const Scope& scope) {
  for (const Statement& statement : block) {
    if (has_work(statement, scope)) return true;
    if (statement.kind == Statement::Kind::Return || statement.kind == Statement::Kind::Raise)
      break;
  }
  return false;
}

}  // namespace

bool is_empty(const syntax::Block& program) { return !has_work(program, {}); }

}  // namespace pavo::reward
