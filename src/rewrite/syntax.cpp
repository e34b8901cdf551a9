#include "rewrite/syntax.h"

#include <algorithm>

namespace pavo::rewriting {
namespace {

bool is_keyword(const Expression& expression, std::string_view name) {
  return expression.kind == Kind::Keyword && expression.text == name;
}

/// The names that a lambda or a comprehension binds for its own use.
Names bound_by(const Expression& expression) {
  Names names;
  for (const syntax::Parameter& parameter : expression.parameters) names.insert(parameter.name);
  for (const Expression& child : expression.children) {
    if (child.kind == Kind::ForClause) syntax::collect_assigned(child.children[0], names);
  }
  return names;
}

template <typename AnyStatement, typename Visit>
void own_expressions(AnyStatement& statement, const Visit& visit) {
  for (auto& target : statement.targets) visit(target);
  for (auto& parameter : statement.parameters) {
    if (parameter.default_value) visit(*parameter.default_value);
  }
  visit(statement.value);
}

}  // namespace

std::string spliced(const Expression& expression) {
  const bool stands_alone = expression.kind != Kind::Slice && expression.kind != Kind::Starred &&
                            expression.kind != Kind::Keyword;
  return stands_alone ? "(" + print(expression) + ")" : print(expression);
}

bool is_method(const Expression& expression, std::string_view method) {
  return expression.kind == Kind::Call && expression.children[0].kind == Kind::Attribute &&
         expression.children[0].text == method;
}

const Expression& receiver(const Expression& method_call) {
  return method_call.children.at(0).children.at(0);
}

bool is_call(const Expression& expression, std::string_view function) {
  return is_method(expression, function) && receiver(expression).kind == Kind::Name &&
         receiver(expression).text == "pv";
}

bool is_call(const Statement& statement, std::string_view function) {
  return statement.kind == Statement::Kind::Evaluate && is_call(statement.value, function);
}

bool is_method(const Statement& statement, std::string_view method) {
  return statement.kind == Statement::Kind::Evaluate && is_method(statement.value, method);
}

const Expression* option(const Expression& call, std::string_view name) {
  for (const Expression& child : call.children) {
    if (is_keyword(child, name) && child.children[0].kind != Kind::None) return &child.children[0];
  }
  return nullptr;
}

const Expression* argument(const Expression& call, size_t position, std::string_view name) {
  if (position + 1 >= call.children.size() || call.children[position + 1].kind == Kind::Keyword) {
    return option(call, name);
  }
  const Expression& given = call.children[position + 1];
  return given.kind == Kind::None ? nullptr : &given;
}

Expression* argument(Expression& call, size_t position, std::string_view name) {
  return const_cast<Expression*>(argument(std::as_const(call), position, name));
}

void set_option(Expression& call, const std::string& name, const Expression& value) {
  Expression keyword{.kind = Kind::Keyword, .children = {value}, .text = name};
  for (Expression& child : call.children) {
    if (!is_keyword(child, name)) continue;
    child = std::move(keyword);
    return;
  }
  call.children.push_back(std::move(keyword));
}

void remove_option(Expression& call, std::string_view name) {
  std::erase_if(call.children, [&](const Expression& child) { return is_keyword(child, name); });
}

bool is_binary(const Expression& expression, Operator op) {
  return expression.kind == Kind::Binary && expression.operators[0] == op;
}

std::string assigned_name(const Statement& statement) {
  const bool is_plain = statement.kind == Statement::Kind::Assign &&
                        statement.targets.size() == 1 && statement.targets[0].kind == Kind::Name;
  return is_plain ? statement.targets[0].text : "";
}

std::pair<const Expression*, bool> untransposed(const Expression& x) {
  if (x.kind != Kind::Attribute || x.text != "T") return {&x, false};
  const auto [base, flips] = untransposed(x.children[0]);
  return {base, !flips};
}

Expression transposed(const Expression& x, bool flips) {
  const auto [base, flipped] = untransposed(x);
  return flips != flipped ? code("{}.T", *base) : *base;
}

std::vector<const Expression*> items_of(const Expression& expression) {
  if (expression.kind != Kind::Tuple) return {&expression};
  std::vector<const Expression*> items;
  for (const Expression& item : expression.children) items.push_back(&item);
  return items;
}

void walk(Expression& expression, const std::function<void(Expression&)>& visit) {
  visit(expression);
  for (syntax::Parameter& parameter : expression.parameters) {
    if (parameter.default_value) walk(*parameter.default_value, visit);
  }
  for (Expression& child : expression.children) walk(child, visit);
}

void walk(Statement& statement, const std::function<void(Expression&)>& visit) {
  own_expressions(statement, [&](Expression& each) { walk(each, visit); });
  walk(statement.body, visit);
  walk(statement.otherwise, visit);
}

void walk(Block& block, const std::function<void(Expression&)>& visit) {
  for (Statement& statement : block) walk(statement, visit);
}

void walk_blocks(Block& block, const std::function<void(Block&)>& visit) {
  visit(block);
  for (Statement& statement : block) {
    if (statement.kind == Statement::Kind::Define) continue;
    walk_blocks(statement.body, visit);
    walk_blocks(statement.otherwise, visit);
  }
}

void walk_statements(const Block& block, const std::function<void(const Statement&)>& visit) {
  for (const Statement& statement : block) {
    visit(statement);
    walk_statements(statement.body, visit);
    walk_statements(statement.otherwise, visit);
  }
}

bool contains(const Expression& expression, const Test& test) {
  return test(expression) || std::ranges::any_of(expression.children, [&](const Expression& child) {
           return contains(child, test);
         });
}

bool contains(const Statement& statement, const Test& test) {
  bool found = false;
  own_expressions(statement,
                  [&](const Expression& each) { found = found || contains(each, test); });
  const auto inside = [&](const Statement& inner) { return contains(inner, test); };
  return found || std::ranges::any_of(statement.body, inside) ||
         std::ranges::any_of(statement.otherwise, inside);
}

bool calls(const Statement& statement, std::string_view function) {
  return contains(statement, [&](const Expression& each) { return is_call(each, function); });
}

bool has_product(const Statement& statement) {
  return contains(statement, [](const Expression& each) {
    return is_call(each, "mma") || is_call(each, "wgmma") ||
           is_binary(each, Operator::MatrixMultiply);
  });
}

Names reads(const Expression& expression) {
  if (expression.kind == Kind::Name) return {expression.text};
  Names names;
  for (const Expression& child : expression.children) names.merge(reads(child));
  for (const std::string& bound : bound_by(expression)) names.erase(bound);
  for (const syntax::Parameter& parameter : expression.parameters) {
    if (parameter.default_value) names.merge(reads(*parameter.default_value));
  }
  return names;
}

Names reads(const Statement& statement) {
  Names names = reads(statement.value);
  for (const Expression& target : statement.targets) {
    for (const Expression* item : items_of(target)) {
      if (item->kind != Kind::Name || statement.kind == Statement::Kind::Augment)
        names.merge(reads(*item));
    }
  }
  for (const Statement& inner : statement.body) names.merge(reads(inner));
  for (const Statement& inner : statement.otherwise) names.merge(reads(inner));
  for (const syntax::Parameter& parameter : statement.parameters) {
    names.erase(parameter.name);
    if (parameter.default_value) names.merge(reads(*parameter.default_value));
  }
  return names;
}

Names writes(const Statement& statement) {
  Names names;
  for (const Expression& target : statement.targets) syntax::collect_assigned(target, names);
  if (statement.kind == Statement::Kind::Define) return names;
  syntax::collect_assigned(statement.body, names);
  syntax::collect_assigned(statement.otherwise, names);
  return names;
}

bool overlap(const Names& first, const Names& second) {
  return std::ranges::any_of(first, [&](const std::string& name) { return second.contains(name); });
}

void substitute(Expression& expression, const Replacements& replacements) {
  if (expression.kind == Kind::Name) {
    const auto found = replacements.find(expression.text);
    if (found != replacements.end()) expression = found->second;
    return;
  }
  for (syntax::Parameter& parameter : expression.parameters) {
    if (parameter.default_value) substitute(*parameter.default_value, replacements);
  }
  const Names bound = bound_by(expression);
  Replacements visible;
  if (!bound.empty()) {
    visible = replacements;
    for (const std::string& name : bound) visible.erase(name);
  }
  for (Expression& child : expression.children)
    substitute(child, bound.empty() ? replacements : visible);
}

void substitute(Statement& statement, const Replacements& replacements) {
  own_expressions(statement, [&](Expression& each) { substitute(each, replacements); });
  Replacements visible = replacements;
  for (syntax::Parameter& parameter : statement.parameters) {
    if (parameter.annotation) substitute(*parameter.annotation, replacements);
    visible.erase(parameter.name);
  }
  for (Expression& decorator : statement.decorators) substitute(decorator, replacements);
  for (Statement& inner : statement.body) substitute(inner, visible);
  for (Statement& inner : statement.otherwise) substitute(inner, visible);
}

void replace(Block& block, size_t position, size_t count, Block with) {
  const Statement first = block.at(position);
  block.erase(block.begin() + position, block.begin() + position + count);
  if (!with.empty() && with.back().trailing_comment.empty()) {
    with.back().trailing_comment = first.trailing_comment;
  }
  insert(block, position, std::move(with));
  if (position == block.size()) return;
  Statement& heir = block[position];
  heir.after_blank_line = heir.after_blank_line || first.after_blank_line;
  heir.comments.insert(heir.comments.begin(), first.comments.begin(), first.comments.end());
}

void insert(Block& block, size_t position, Block statements) {
  block.insert(block.begin() + position, std::make_move_iterator(statements.begin()),
               std::make_move_iterator(statements.end()));
}

void append(Block& block, Block statements) { insert(block, block.size(), std::move(statements)); }

}  // namespace pavo::rewriting
