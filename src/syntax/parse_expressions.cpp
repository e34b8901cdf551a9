#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "syntax/parser.h"

namespace pavo::syntax {
namespace {

using Kind = Expression::Kind;

constexpr int tallest_tree = 200;
constexpr int tallest_host_tree = 1000;

struct Spelling {
  std::string_view text;
  Operator op;
  int precedence = 0;
};

/// `**` binds tighter than a sign on its left, so `unary` reads it and `binary` never does.
constexpr std::array<Spelling, 13> binary_operators = {{
    {"|", Operator::BitOr, 1},
    {"^", Operator::BitXor, 2},
    {"&", Operator::BitAnd, 3},
    {"<<", Operator::ShiftLeft, 4},
    {">>", Operator::ShiftRight, 4},
    {"+", Operator::Add, 5},
    {"-", Operator::Subtract, 5},
    {"*", Operator::Multiply, 6},
    {"@", Operator::MatrixMultiply, 6},
    {"/", Operator::Divide, 6},
    {"//", Operator::FloorDivide, 6},
    {"%", Operator::Modulo, 6},
    {"**", Operator::Power, 0},
}};
constexpr std::array<Spelling, 7> comparisons = {{
    {"<", Operator::Less},
    {"<=", Operator::LessEqual},
    {">", Operator::Greater},
    {">=", Operator::GreaterEqual},
    {"==", Operator::Equal},
    {"!=", Operator::NotEqual},
    {"in", Operator::In},
}};
constexpr std::array<Spelling, 3> signs = {
    {{"+", Operator::Plus}, {"-", Operator::Negate}, {"~", Operator::Invert}}};

template <size_t size>
const Spelling* find(const std::array<Spelling, size>& table, const Token& token) {
  for (const Spelling& entry : table) {
    if (token.is(entry.text)) return &entry;
  }
  return nullptr;
}

Expression with_operator(Expression expression, Operator op) {
  expression.operators = {op};
  return expression;
}

Expression with_text(Expression expression, std::string_view spelling) {
  expression.text = spelling;
  return expression;
}

}  // namespace

Expression Parser::node_of(Kind kind, size_t start, std::vector<Expression> children) const {
  Expression result{kind, span_since(start), std::move(children)};
  if (position_ > start) {
    result.source = {tokens_[start].text.begin(), tokens_[position_ - 1].text.end()};
  }
  for (const Expression& child : result.children) {
    result.height = std::max(result.height, child.height + 1);
  }
  const int limit = is_host_ ? tallest_host_tree : tallest_tree;
  if (result.height > limit) {
    fail(tokens_[start],
         text("this expression is nested too deeply: the limit is {} levels", limit),
         "split it into several statements");
  }
  return result;
}

bool Parser::at_expression() const {
  const Token& token = peek();
  if (token.kind == Token::Kind::Name || token.kind == Token::Kind::Number ||
      token.kind == Token::Kind::String) {
    return true;
  }
  if (is_host_ && token.is("await")) return true;
  constexpr std::array<std::string_view, 13> openers = {
      "(", "[", "{", "+", "-", "~", "*", "...", "not", "lambda", "None", "True", "False"};
  return std::any_of(openers.begin(), openers.end(),
                     [&](std::string_view opener) { return token.is(opener); });
}

Expression Parser::comma_list(Rule item) {
  const size_t start = position_;
  std::vector<Expression> items;
  items.push_back((this->*item)());
  if (!peek().is(",")) return std::move(items[0]);
  while (accept(",") && (at_expression() || (item == &Parser::index && peek().is(":")))) {
    items.push_back((this->*item)());
  }
  return node_of(Kind::Tuple, start, std::move(items));
}

Expression Parser::starred() {
  const size_t start = position_;
  return accept("*") ? node(Kind::Starred, start, binary(1)) : expression();
}

Expression Parser::name() {
  const std::string_view spelling = require_name().text;
  return with_text(node(Kind::Name, position_ - 1), spelling);
}

Expression Parser::target() {
  const size_t start = position_;
  return accept_host("*") ? node(Kind::Starred, start, primary()) : primary();
}

Expression Parser::assigned_value() {
  const size_t start = position_;
  if (!accept_host("yield")) return comma_list(&Parser::starred);
  if (accept("from")) return node(Kind::YieldFrom, start, expression());
  return node(Kind::Yield, start,
              at_expression() ? comma_list(&Parser::starred) : node(Kind::None, position_));
}

Expression Parser::expression() {
  const Descent descent(*this);
  if (peek().is("lambda")) return lambda();
  const size_t start = position_;
  Expression then = disjunction();
  if (then.kind == Kind::Name && accept_host(":=")) {
    return node(Kind::Named, start, std::move(then), expression());
  }
  if (!accept("if")) return then;
  Expression condition = disjunction();
  require("else");
  return node(Kind::Conditional, start, std::move(condition), std::move(then), expression());
}

Expression Parser::lambda() {
  const size_t start = position_++;
  std::vector<Parameter> list = parameters(":");
  Expression result = node(Kind::Lambda, start, expression());
  result.parameters = std::move(list);
  return result;
}

Expression Parser::disjunction() {
  const size_t start = position_;
  Expression left = conjunction();
  while (accept("or")) left = node(Kind::Or, start, std::move(left), conjunction());
  return left;
}

Expression Parser::conjunction() {
  const size_t start = position_;
  Expression left = inversion();
  while (accept("and")) left = node(Kind::And, start, std::move(left), inversion());
  return left;
}

Expression Parser::inversion() {
  const size_t start = position_;
  if (!accept("not")) return comparison();
  const Descent descent(*this);
  return with_operator(node(Kind::Unary, start, inversion()), Operator::Not);
}

Expression Parser::comparison() {
  const size_t start = position_;
  std::vector<Expression> operands;
  std::vector<Operator> operators;
  operands.push_back(binary(1));
  while (const std::optional<Operator> op = comparison_operator()) {
    operators.push_back(*op);
    operands.push_back(binary(1));
  }
  if (operators.empty()) return std::move(operands[0]);
  Expression result = node_of(Kind::Compare, start, std::move(operands));
  result.operators = std::move(operators);
  return result;
}

std::optional<Operator> Parser::comparison_operator() {
  if (accept("is")) return accept("not") ? Operator::IsNot : Operator::Is;
  if (accept("not")) {
    require("in");
    return Operator::NotIn;
  }
  const Spelling* found = find(comparisons, peek());
  if (found == nullptr) return std::nullopt;
  next();
  return found->op;
}

std::optional<Operator> Parser::augmented_operator() {
  Token token = peek();
  if (!token.text.ends_with('=')) return std::nullopt;
  token.text.remove_suffix(1);
  const Spelling* found = find(binary_operators, token);
  if (found == nullptr) return std::nullopt;
  next();
  return found->op;
}

Expression Parser::binary(int least_precedence) {
  const size_t start = position_;
  Expression left = unary();
  while (const Spelling* found = find(binary_operators, peek())) {
    if (found->precedence < least_precedence) break;
    next();
    Expression right = binary(found->precedence + 1);
    left = with_operator(node(Kind::Binary, start, std::move(left), std::move(right)), found->op);
  }
  return left;
}

Expression Parser::unary() {
  const Descent descent(*this);
  const size_t start = position_;
  if (const Spelling* sign = find(signs, peek())) {
    next();
    return with_operator(node(Kind::Unary, start, unary()), sign->op);
  }
  Expression base = accept_host("await") ? node(Kind::Await, start, primary()) : primary();
  if (!accept("**")) return base;
  return with_operator(node(Kind::Binary, start, std::move(base), unary()), Operator::Power);
}

Expression Parser::primary() {
  const size_t start = position_;
  Expression result = atom();
  while (true) {
    if (accept(".")) {
      const std::string_view attribute = require_name().text;
      result = with_text(node(Kind::Attribute, start, std::move(result)), attribute);
    } else if (accept("(")) {
      result = call(start, std::move(result));
    } else if (accept("[")) {
      Expression indices = comma_list(&Parser::index);
      if (is_host_ && indices.kind == Kind::Starred)
        indices = node(Kind::Tuple, start, std::move(indices));
      require("]");
      result = node(Kind::Subscript, start, std::move(result), std::move(indices));
    } else {
      return result;
    }
  }
}

Expression Parser::call(size_t start, Expression callee) {
  std::vector<Expression> children;
  children.push_back(std::move(callee));
  while (!peek().is(")")) {
    const Token& first = peek();
    const bool follows_keyword = children.back().kind == Kind::Keyword;
    children.push_back(argument());
    const Kind kind = children.back().kind;
    const bool unpacks = is_host_ && (kind == Kind::Starred || kind == Kind::DoubleStarred);
    if (follows_keyword && kind != Kind::Keyword && !unpacks) {
      fail(first, "an argument without a name follows a named one", "name it, or move it earlier");
    }
    if (!accept(",")) break;
  }
  require(")");
  return node_of(Kind::Call, start, std::move(children));
}

Expression Parser::argument() {
  const size_t start = position_;
  if (peek().kind == Token::Kind::Name && peek(1).is("=")) {
    position_ += 2;
    return with_text(node(Kind::Keyword, start, expression()), tokens_[start].text);
  }
  if (accept_host("**")) return node(Kind::DoubleStarred, start, expression());
  if (accept_host("*")) return node(Kind::Starred, start, expression());
  Expression value = starred();
  return at_clause() ? comprehension(Kind::Generator, start, std::move(value)) : value;
}

Expression Parser::index() {
  const size_t start = position_;
  const auto part = [&] { return at_expression() ? expression() : node(Kind::None, position_); };
  if (accept_host("*")) return node(Kind::Starred, start, expression());
  Expression first = peek().is(":") ? part() : starred();
  if (!accept(":")) return first;
  Expression stop = part();
  Expression step = accept(":") ? part() : node(Kind::None, position_);
  return node(Kind::Slice, start, std::move(first), std::move(stop), std::move(step));
}

Expression Parser::atom() {
  const size_t start = position_;
  if (peek().kind == Token::Kind::Number) return number();
  if (peek().kind == Token::Kind::String) return is_host_ ? host_string() : string();
  if (peek().kind == Token::Kind::Name) return name();
  if (accept("True") || accept("False")) {
    Expression result = node(Kind::Bool, start);
    result.integer = tokens_[start].is("True") ? 1 : 0;
    return result;
  }
  if (accept("None")) return node(Kind::None, start);
  if (accept("...")) return node(Kind::Ellipsis, start);
  if (peek().is("(")) return bracketed(")");
  if (peek().is("[")) return bracketed("]");
  if (is_host_ && peek().is("{")) return braced();
  fail_expected("an expression");
}

Expression Parser::bracketed(std::string_view closer) {
  const size_t start = position_++;
  std::vector<Expression> items;
  while (!peek().is(closer)) {
    items.push_back(peek().is("yield") ? assigned_value() : starred());
    const bool comprehends = items.size() == 1 && at_clause();
    if (comprehends) {
      items[0] = comprehension(closer == ")" ? Kind::Generator : Kind::Comprehension, start + 1,
                               std::move(items[0]));
    }
    if (comprehends || (items.size() == 1 && closer == ")" && !peek().is(","))) {
      require(closer);
      return std::move(items[0]);
    }
    if (!accept(",")) break;
  }
  require(closer);
  return node_of(is_host_ && closer == "]" ? Kind::List : Kind::Tuple, start, std::move(items));
}

Expression Parser::braced() {
  const size_t start = position_++;
  std::vector<Expression> items;
  bool is_set = false;
  while (!peek().is("}")) {
    const size_t first = position_;
    Expression item = accept("**") ? node(Kind::DoubleStarred, first, binary(1)) : starred();
    if (items.empty()) is_set = item.kind != Kind::DoubleStarred && !peek().is(":");
    if (!is_set && item.kind != Kind::DoubleStarred) {
      require(":");
      item = node(Kind::Entry, first, std::move(item), expression());
    }
    if (items.empty() && at_clause()) {
      item = comprehension(is_set ? Kind::SetComprehension : Kind::DictionaryComprehension, first,
                           std::move(item));
      require("}");
      return item;
    }
    items.push_back(std::move(item));
    if (!accept(",")) break;
  }
  require("}");
  return node_of(is_set ? Kind::Set : Kind::Dictionary, start, std::move(items));
}

bool Parser::at_clause() const { return peek().is("for") || (is_host_ && peek().is("async")); }

Expression Parser::comprehension(Kind kind, size_t start, Expression element) {
  std::vector<Expression> children;
  children.push_back(std::move(element));
  while (at_clause() || peek().is("if")) {
    const size_t clause = position_;
    if (accept("if")) {
      children.push_back(node(Kind::IfClause, clause, disjunction()));
      continue;
    }
    const Kind loop = accept("async") ? Kind::AsyncForClause : Kind::ForClause;
    require("for");
    Expression variables = comma_list(&Parser::target);
    check_target(variables);
    require("in");
    children.push_back(node(loop, clause, std::move(variables), disjunction()));
  }
  return node_of(is_host_ ? kind : Kind::Comprehension, start, std::move(children));
}

Expression Parser::number() {
  const Token& token = next();
  std::string digits(token.text);
  std::erase(digits, '_');
  int base = 10;
  const size_t prefix = digits.size() > 2 && digits[0] == '0'
                            ? std::string_view("xXoObB").find(digits[1])
                            : std::string_view::npos;
  if (prefix != std::string_view::npos) {
    base = std::array{16, 8, 2}[prefix / 2];
    digits.erase(0, 2);
  }
  const bool is_real = base == 10 && digits.find_first_of(".eE") != std::string::npos;
  Expression result = node(is_real ? Kind::Real : Kind::Integer, position_ - 1);
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = is_real ? std::from_chars(digits.data(), end, result.real)
                                     : std::from_chars(digits.data(), end, result.integer, base);
  const bool is_imaginary = digits.ends_with('j') || digits.ends_with('J');
  if (is_host_ && (is_imaginary || error == std::errc::result_out_of_range)) {
    if (is_imaginary || !is_real) return node(Kind::Numeral, position_ - 1);
    result.real = std::strtod(digits.c_str(), nullptr);  // Zero or infinity.
    return result;
  }
  if (error == std::errc::result_out_of_range) {
    fail(token, "this number does not fit in 64 bits",
         is_real ? "write pv.inf or 0.0" : "write a smaller integer, or a float");
  }
  const bool looks_octal = !is_real && base == 10 && digits[0] == '0' && result.integer != 0;
  if (error != std::errc() || stop != end || looks_octal) {
    fail(token, text("`{}` is not an integer or a float", token.text),
         "write it like 12, 0x0C or 1.5");
  }
  return result;
}

Expression Parser::string() {
  for (size_t ahead = 0; peek(ahead).kind == Token::Kind::String; ++ahead) {
    const std::string_view spelling = peek(ahead).text;
    if (spelling.find_first_of("fFtT") < spelling.find_first_of("'\"")) {
      fail(peek(ahead), "a kernel cannot format a string",
           "pass the values after a plain label: pv.print(\"x\", x)");
    }
  }
  Expression result = host_string();
  result.kind = Kind::String;
  return result;
}

}  // namespace pavo::syntax
