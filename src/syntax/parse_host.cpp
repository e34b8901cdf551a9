// The statements that only host code has, and the patterns of `match`.
#include "syntax/parser.h"

namespace pavo::syntax {

using Kind = Statement::Kind;
using Node = Expression::Kind;

std::optional<Statement> Parser::host_compound() {
  if (peek().is("@")) return decorated();
  if (peek().is("class")) return class_statement();
  if (peek().is("while")) return while_statement();
  if (peek().is("try")) return try_statement();
  if (at_match()) return match_statement();
  if (!accept("async")) return std::nullopt;
  Statement result = peek().is("for")    ? for_statement()
                     : peek().is("with") ? with_statement()
                                         : function();
  result.is_async = true;
  // The later items of a `with` share its span.
  for (Statement* item = &result; result.kind == Kind::With; item = &item->body[0]) {
    if (item->span.line != result.span.line || item->span.column != result.span.column) break;
    item->is_async = true;
  }
  return result;
}

std::optional<Statement> Parser::host_simple() {
  if (peek().is("import") || peek().is("from")) return import_statement();
  if (accept("break")) return Statement{Kind::Break};
  Statement result;
  if (accept("raise")) {
    result.kind = Kind::Raise;
    if (at_expression()) result.value = expression();
    if (accept("from")) result.detail = expression();
  } else if (accept("del")) {
    result.kind = Kind::Delete;
    do {
      check_target(result.targets.emplace_back(primary()));
    } while (accept(",") && at_expression());
  } else if (peek().is("global") || peek().is("nonlocal")) {
    result.kind = next().is("global") ? Kind::Global : Kind::Nonlocal;
    do {
      result.targets.push_back(name());
    } while (accept(","));
  } else if (peek().text == "type" && peek(1).kind == Token::Kind::Name) {
    next();
    result.kind = Kind::TypeAlias;
    result.targets.push_back(name());
    if (accept("[")) result.type_parameters = parameters("]");
    require("=");
    result.value = expression();
  } else {
    return std::nullopt;
  }
  return result;
}

Statement Parser::decorated() {
  std::vector<Expression> decorators;
  for (; peek().is("@"); next()) decorators.push_back(decorator());
  const bool is_async = accept("async");
  Statement result = peek().is("class") && !is_async ? class_statement() : function();
  result.decorators = std::move(decorators);
  result.is_async = is_async;
  return result;
}

Statement Parser::class_statement() {
  const size_t start = ++position_;
  Statement result{Kind::Class};
  const Expression& own = result.targets.emplace_back(name());
  result.span = own.span;
  if (accept("[")) result.type_parameters = parameters("]");
  result.value = accept("(") ? call(start, own) : node_of(Node::Call, start, {own});
  result.body = suite();
  return result;
}

Statement Parser::while_statement() {
  const size_t start = position_++;
  Statement result{Kind::While};
  result.value = expression();
  result.span = span_since(start);
  result.body = suite();
  if (accept("else")) result.otherwise = suite();
  return result;
}

Statement Parser::try_statement() {
  Statement result{Kind::Try, span_since(position_++)};
  result.body = suite();
  while (accept("except")) {
    Statement clause{Kind::Except, span_since(position_ - 1)};
    if (accept("*")) clause.kind = Kind::ExceptGroup;
    if (at_expression()) clause.value = expression();
    if (accept("as")) clause.targets.push_back(name());
    clause.body = suite();
    result.clauses.push_back(std::move(clause));
  }
  if (!result.clauses.empty() && accept("else")) result.otherwise = suite();
  if (accept("finally")) {
    Statement clause{Kind::Finally, span_since(position_ - 1)};
    clause.body = suite();
    result.clauses.push_back(std::move(clause));
  }
  if (result.clauses.empty()) fail_expected("`except` or `finally`");
  return result;
}

/// In `with (a, b):` the brackets hold the items, and in `with (a, b) as c:` a tuple.
Statement Parser::with_items(size_t start) {
  if (!peek().is("(") || peek(1).is(")") || peek(1).is("yield")) return with_item(start, false);
  size_t ahead = 1;
  bool generates = false;
  for (; peek(ahead).depth > peek().depth; ++ahead) {
    generates = generates || (peek(ahead).is("for") && peek(ahead).depth == peek().depth + 1);
  }
  return with_item(start, peek(ahead + 1).is(":") && !generates && accept("("));
}

Statement Parser::with_item(size_t start, bool is_bracketed) {
  const Descent descent(*this);
  Statement result{Kind::With};
  result.value = expression();
  if (accept("as")) check_target(result.targets.emplace_back(primary()));
  result.span = span_since(start);
  if (accept(",") && !(is_bracketed && peek().is(")"))) {
    result.body.push_back(with_item(start, is_bracketed));
    return result;
  }
  if (is_bracketed) require(")");
  result.body = suite();
  return result;
}

Statement Parser::import_statement() {
  Statement result{Kind::Import};
  if (accept("from")) {
    result.kind = Kind::ImportFrom;
    result.value = dotted_name();
  }
  require("import");
  if (result.kind == Kind::ImportFrom && accept("*")) {
    result.targets.push_back(node(Node::Name, position_ - 1));
    result.targets[0].text = "*";
    return result;
  }
  const bool is_bracketed = accept("(");
  do {
    const size_t start = position_;
    result.targets.push_back(renamed(start, dotted_name()));
  } while (accept(",") && !peek().is(")"));
  if (is_bracketed) require(")");
  return result;
}

Expression Parser::dotted_name() {
  const size_t start = position_;
  std::string spelling;
  while (peek().is(".") || peek().is("...")) spelling += next().text;
  if (spelling.empty() || !peek().is("import")) {
    spelling += require_name().text;
    while (accept(".")) spelling += "." + std::string(require_name().text);
  }
  Expression result = node(Node::Name, start);
  result.text = std::move(spelling);
  return result;
}

Expression Parser::renamed(size_t start, Expression original) {
  return accept("as") ? node(Node::As, start, std::move(original), name()) : original;
}

/// `match` is a keyword only where its line opens a block.
bool Parser::at_match() const {
  if (peek().text != "match") return false;
  size_t ahead = 1;
  while (!peek(ahead).text.empty()) ++ahead;
  return peek(ahead - 1).is(":");
}

Statement Parser::match_statement() {
  const size_t start = position_++;
  Statement result{Kind::Match};
  result.value = comma_list(&Parser::starred);
  result.span = span_since(start);
  require(":");
  if (peek().kind != Token::Kind::Newline) fail_expected("the end of the line");
  for (position_ += 2; peek().kind != Token::Kind::Dedent;) {
    if (peek().text != "case") fail_expected("`case`");
    Statement clause{Kind::Case, span_since(position_++)};
    clause.value = comma_list(&Parser::pattern);
    if (accept("if")) clause.detail = expression();
    clause.body = suite();
    result.clauses.push_back(std::move(clause));
  }
  next();
  return result;
}

Expression Parser::pattern() {
  const Descent descent(*this);
  const size_t start = position_;
  if (accept("*")) return node(Node::Starred, start, name());
  Expression result = closed_pattern();
  while (accept("|")) result = node(Node::Or, start, std::move(result), closed_pattern());
  return renamed(start, std::move(result));
}

Expression Parser::closed_pattern() {
  const size_t start = position_;
  std::vector<Expression> items;
  if (peek().kind == Token::Kind::Name) {
    Expression path = name();
    while (accept(".")) {
      const std::string_view attribute = require_name().text;
      path = node(Node::Attribute, start, std::move(path));
      path.text = attribute;
    }
    if (!peek().is("(")) return path;
    items.push_back(std::move(path));
  } else if (!peek().is("(") && !peek().is("[") && !peek().is("{")) {
    return binary(2);  // A literal, which ends at any `|`.
  }
  const Node kind = !items.empty() ? Node::Call : peek().is("{") ? Node::Dictionary : Node::List;
  const std::string_view closer = peek().is("(") ? ")" : peek().is("[") ? "]" : "}";
  for (next(); !peek().is(closer);) {
    items.push_back(pattern_item());
    const bool is_group = kind == Node::List && closer == ")" && items.size() == 1;
    if (is_group && accept(")")) return std::move(items[0]);
    if (!accept(",")) break;
  }
  require(closer);
  return node_of(kind, start, std::move(items));
}

Expression Parser::pattern_item() {
  const size_t start = position_;
  if (accept("**")) return node(Node::DoubleStarred, start, name());
  Expression first = pattern();
  if (accept(":")) return node(Node::Entry, start, std::move(first), pattern());
  if (first.kind != Node::Name || !accept("=")) return first;
  Expression keyword = node(Node::Keyword, start, pattern());
  keyword.text = first.text;
  return keyword;
}

}  // namespace pavo::syntax
