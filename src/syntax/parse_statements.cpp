#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "syntax/parser.h"

namespace pavo::syntax {
namespace {

constexpr int deepest_descent = 150;
constexpr int deepest_host_descent = 500;

struct Unsupported {
  std::string_view word;
  std::string_view hint;
};

constexpr std::string_view host_only = "move it to host code, outside the kernel";
constexpr std::array<Unsupported, 16> unsupported = {{
    {"while", "loop with `for i in range(n)`, and guard the body with `if`"},
    {"break", "shorten the range, or guard the rest of the loop with `if`"},
    {"import", "import at the top of the file"},
    {"from", "import at the top of the file"},
    {"global", "pass the value in and return the new one"},
    {"nonlocal", "pass the value in and return the new one"},
    {"raise", "use `assert` for constants, and pv.requires for dims and scalars"},
    {"del", "leave it out: a value takes no room after its last use"},
    {":=", "assign on a line of its own"},
    {"{", "use a tuple: kernels have no sets or dictionaries"},
    {"**", "name each argument"},
    {"try", host_only},
    {"class", host_only},
    {"async", host_only},
    {"await", host_only},
    {"yield", host_only},
}};

}  // namespace

Parser::Descent::Descent(Parser& parser) : parser_(parser) {
  const int limit = parser.is_host_ ? deepest_host_descent : deepest_descent;
  if (parser.depth_ >= limit) {
    parser.fail(parser.peek(),
                text("this code is nested too deeply: the limit is {} levels", limit),
                "split it into several statements");
  }
  ++parser.depth_;
}

const Token& Parser::peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& Parser::next() {
  const Token& token = peek();
  if (token.kind != Token::Kind::End) ++position_;
  return token;
}

bool Parser::accept(std::string_view spelling) {
  if (!peek().is(spelling)) return false;
  next();
  return true;
}

void Parser::require(std::string_view spelling) {
  if (!accept(spelling)) fail_expected(text("`{}`", spelling));
}

const Token& Parser::require_name() {
  if (peek().kind != Token::Kind::Name) fail_expected("a name");
  return next();
}

Span Parser::span_since(size_t start) const {
  const Token& first = tokens_[start];
  size_t last = start;
  while (last + 1 < position_ && tokens_[last + 1].line == first.line) ++last;
  return {file_, first.line, first.column,
          tokens_[last].column + tokens_[last].length - first.column};
}

void Parser::fail(const Token& at, std::string message, std::string hint) const {
  throw UserError(FindingKind::Syntax, {file_, at.line, at.column, at.length}, std::move(message),
                  std::move(hint));
}

void Parser::fail_expected(std::string_view what) const {
  const Token& found = peek();
  for (const Unsupported& entry : unsupported) {
    if (is_host_ || !found.is(entry.word)) continue;
    fail(found, text("`{}` is not part of the kernel language", entry.word),
         std::string(entry.hint));
  }
  const std::string spelling = found.text.empty()                  ? "the end of the line"
                               : found.kind == Token::Kind::String ? "a string"
                                                                   : text("`{}`", found.text);
  fail(found, text("expected {}, but found {}", what, spelling),
       text("write {} here, or look for a missing comma or operator before it", what));
}

Block Parser::module() {
  Block block;
  while (peek().kind != Token::Kind::End) statement(block);
  return block;
}

void Parser::statement(Block& block) {
  const Descent descent(*this);
  if (auto compound = is_host_ ? host_compound() : std::nullopt) {
    return block.push_back(std::move(*compound));
  }
  if (peek().is("@")) {
    fail(peek(), "a function inside a kernel takes no decorator",
         "delete it: it is inlined anyway");
  }
  if (peek().is("if")) return block.push_back(if_statement());
  if (peek().is("for")) return block.push_back(for_statement());
  if (peek().is("with")) return block.push_back(with_statement());
  if (peek().is("def")) return block.push_back(function());
  if (!is_host_ && peek().text == "match" && (peek(1).kind == Token::Kind::Name)) {
    fail(peek(), "`match` is not part of the kernel language", "use `if` and `elif`");
  }
  statement_line(block);
}

void Parser::statement_line(Block& block) {
  do {
    block.push_back(simple_statement());
  } while (accept(";") && peek().kind != Token::Kind::Newline);
  next();
}

Block Parser::suite() {
  require(":");
  Block block;
  if (peek().kind != Token::Kind::Newline) {
    statement_line(block);
    return block;
  }
  position_ += 2;  // The lexer puts an Indent after every line that ends with a colon.
  while (peek().kind != Token::Kind::Dedent) statement(block);
  next();
  return block;
}

Statement Parser::simple_statement() {
  const size_t start = position_;
  Statement result;
  if (auto simple = is_host_ ? host_simple() : std::nullopt) {
    result = std::move(*simple);
  } else if (accept("return")) {
    result.kind = Statement::Kind::Return;
    result.value =
        at_expression() ? comma_list(&Parser::starred) : node(Expression::Kind::None, start);
  } else if (accept("assert")) {
    result.kind = Statement::Kind::Assert;
    result.value = expression();
    if (accept(",")) {
      const Expression message = expression();
      if (message.kind == Expression::Kind::String) result.message = message.text;
      if (is_host_) result.detail = message;
    }
  } else if (accept("continue")) {
    result.kind = Statement::Kind::Continue;
  } else if (!accept("pass")) {
    result = assignment();
  }
  if (!peek().is(";") && peek().kind != Token::Kind::Newline) fail_expected("the end of the line");
  result.span = span_since(start);
  return result;
}

Statement Parser::assignment() {
  Statement result{Statement::Kind::Evaluate};
  result.value = assigned_value();
  const auto shift_to_target = [&](Statement::Kind kind) {
    check_target(result.value);
    result.kind = kind;
    result.targets.push_back(std::move(result.value));
    result.value = assigned_value();
  };
  if (const std::optional<Operator> op = augmented_operator()) {
    result.op = *op;
    shift_to_target(Statement::Kind::Augment);
    return result;
  }
  if (accept_host(":")) {
    result.detail = expression();
    if (accept("=")) {
      shift_to_target(Statement::Kind::Annotate);
    } else {
      result.kind = Statement::Kind::Declare;
      result.targets.push_back(std::exchange(result.value, {}));
    }
    return result;
  }
  if (accept(":")) {
    expression();
    if (!peek().is("=")) return {};
  }
  while (accept("=")) shift_to_target(Statement::Kind::Assign);
  return result;
}

void Parser::check_target(const Expression& target) const {
  using Kind = Expression::Kind;
  if (target.kind == Kind::Name || target.kind == Kind::Subscript) return;
  if (is_host_ && target.kind == Kind::Attribute) return;
  const bool unpacks = is_host_ && (target.kind == Kind::List || target.kind == Kind::Starred);
  if (target.kind != Kind::Tuple && !unpacks) {
    throw UserError(FindingKind::Syntax, target.span, "this cannot be assigned to",
                    "assign to a name, to several names, or to elements such as `t[i, j]`");
  }
  for (const Expression& item : target.children) check_target(item);
}

Statement Parser::if_statement() {
  const Descent descent(*this);
  const size_t start = position_++;
  Statement result{Statement::Kind::If};
  result.value = expression();
  result.span = span_since(start);
  result.body = suite();
  if (peek().is("elif")) {
    result.otherwise.push_back(if_statement());
  } else if (accept("else")) {
    result.otherwise = suite();
  }
  return result;
}

Statement Parser::for_statement() {
  const size_t start = position_++;
  Statement result{Statement::Kind::For};
  result.targets.push_back(comma_list(&Parser::target));
  check_target(result.targets[0]);
  require("in");
  result.value = comma_list(&Parser::starred);
  result.span = span_since(start);
  result.body = suite();
  if (accept_host("else")) {
    result.otherwise = suite();
  } else if (peek().is("else")) {
    fail(peek(), "a loop in a kernel has no `else`", "put that code after the loop");
  }
  return result;
}

Statement Parser::with_statement() {
  const size_t start = position_++;
  if (is_host_) return with_items(start);
  Statement result{Statement::Kind::With};
  result.value = expression();
  if (accept("as")) {
    result.targets.push_back(primary());
    check_target(result.targets[0]);
  }
  result.span = span_since(start);
  result.body = suite();
  return result;
}

Expression Parser::decorator() {
  require("@");
  Expression result = expression();
  if (peek().kind != Token::Kind::Newline) fail_expected("the end of the line");
  return result;
}

Statement Parser::function() {
  require("def");
  Statement result{Statement::Kind::Define};
  result.targets.push_back(name());
  result.span = result.targets[0].span;
  if (accept_host("[")) result.type_parameters = parameters("]");
  require("(");
  result.parameters = parameters(")");
  if (accept("->")) result.detail = expression();
  if (!is_host_) result.detail.reset();
  result.body = suite();
  return result;
}

std::vector<Parameter> Parser::parameters(std::string_view closer) {
  std::vector<Parameter> list;
  bool keyword_only = false;
  const auto parameter = [&](bool variadic) {
    const Token& name = require_name();
    Parameter result{
        std::string(name.text), span_since(position_ - 1), {}, {}, keyword_only, variadic};
    for (const Parameter& earlier : list) {
      if (earlier.name != result.name) continue;
      fail(name, text("there are two parameters named `{}`", name.text), "rename one of them");
    }
    if (closer != ":" && accept(":")) result.annotation = is_host_ ? starred() : expression();
    if (accept("=")) result.default_value = expression();
    if (!result.default_value && !keyword_only && !variadic && !list.empty() &&
        list.back().default_value) {
      fail(name, text("`{}` has no default, but follows a parameter that has one", name.text),
           "move it before the parameters with defaults");
    }
    list.push_back(std::move(result));
  };
  while (!peek().is(closer)) {
    if (accept("*")) {
      if (peek().kind == Token::Kind::Name) parameter(true);
      keyword_only = true;
    } else if (accept_host("**")) {
      keyword_only = true;
      parameter(false);
      list.back().takes_keywords = true;
    } else if (accept("/")) {
      for (Parameter& earlier : list) earlier.positional_only = is_host_;
    } else {
      parameter(false);
    }
    if (!accept(",")) break;
  }
  require(closer);
  return list;
}

}  // namespace pavo::syntax
