#include "syntax/print.h"

#include <array>
#include <span>

#include "base/text.h"
#include "syntax/wrap.h"

namespace pavo::syntax {
namespace {

using Kind = Expression::Kind;

/// From the loosest.
enum Level : uint8_t {
  Lambda,
  Conditional,
  Or,
  And,
  Not,
  Comparison,
  BitOr,
  BitXor,
  BitAnd,
  Shift,
  Sum,
  Product,
  Sign,
  Power,
  Atom,
};

struct Spelling {
  std::string_view text;
  int level = Atom;
};

/// In the order of `Operator`.
constexpr std::array<Spelling, 27> spellings = {{
    {"+", Sum},
    {"-", Sum},
    {"*", Product},
    {"@", Product},
    {"/", Product},
    {"//", Product},
    {"%", Product},
    {"**", Power},
    {"<<", Shift},
    {">>", Shift},
    {"&", BitAnd},
    {"|", BitOr},
    {"^", BitXor},
    {"<", Comparison},
    {"<=", Comparison},
    {">", Comparison},
    {">=", Comparison},
    {"==", Comparison},
    {"!=", Comparison},
    {"is", Comparison},
    {"is not", Comparison},
    {"in", Comparison},
    {"not in", Comparison},
    {"+", Sign},
    {"-", Sign},
    {"~", Sign},
    {"not ", Not},
}};

const Spelling& spelling_of(Operator op) { return spellings.at(static_cast<size_t>(op)); }

int level_of(const Expression& expression) {
  switch (expression.kind) {
    case Kind::Lambda: return Lambda;
    case Kind::Conditional: return Conditional;
    case Kind::Or: return Or;
    case Kind::And: return And;
    case Kind::Compare: return Comparison;
    case Kind::Unary:
    case Kind::Binary: return spelling_of(expression.operators[0]).level;
    default: return Atom;
  }
}

std::string operand(const Expression& expression, int least_level) {
  const std::string printed = print(expression);
  return level_of(expression) < least_level ? "(" + printed + ")" : printed;
}

std::string items(std::span<const Expression> list) {
  return join(list, ", ", [](const Expression& item) { return print(item); });
}

/// Where a tuple needs no brackets.
std::string target(const Expression& expression) {
  const bool is_pair_or_more = expression.kind == Kind::Tuple && expression.children.size() > 1;
  return is_pair_or_more ? items(expression.children) : print(expression);
}

bool is_square(const Expression& tuple) {
  return tuple.source.starts_with('[') &&
         (tuple.children.empty() || tuple.children[0].source.data() != tuple.source.data());
}

std::string value(const Expression& expression) {
  return expression.kind == Kind::Tuple && !is_square(expression) ? target(expression)
                                                                  : print(expression);
}

std::string quoted(std::string_view contents, bool keeps_lines) {
  std::string result;
  for (const char each : contents) {
    const auto code = static_cast<unsigned char>(each);
    if (each == '"' || each == '\\') result += '\\';
    const bool plain = code >= ' ' || (keeps_lines && each == '\n');
    result += plain          ? std::string(1, each)
              : each == '\n' ? "\\n"
              : each == '\t' ? "\\t"
                             : text("\\x{:02x}", int{code});
  }
  return keeps_lines ? R"(""")" + result + R"(""")" : '"' + result + '"';
}

std::string parameters(const std::vector<Parameter>& list) {
  bool starred = false;
  return join(list, ", ", [&](const Parameter& each) {
    std::string result = each.variadic ? "*" : each.keyword_only && !starred ? "*, " : "";
    starred = starred || !result.empty();
    result += each.name;
    if (each.annotation) result += ": " + print(*each.annotation);
    if (each.default_value) result += (each.annotation ? " = " : "=") + print(*each.default_value);
    return result;
  });
}

std::string clauses(const Expression& comprehension) {
  return join(comprehension.children, " ", [](const Expression& each) { return print(each); });
}

std::string call(const Expression& expression) {
  const auto arguments = std::span(expression.children).subspan(1);
  const Expression& callee = expression.children[0];
  const bool generates = arguments.size() == 1 && arguments[0].kind == Kind::Comprehension;
  return text("{}({})", operand(callee, Atom),
              generates ? clauses(arguments[0]) : items(arguments));
}

std::string slice(const Expression& expression) {
  bool is_simple = true;
  std::vector<std::string> parts;
  for (const Expression& part : expression.children) {
    parts.push_back(part.kind == Kind::None ? "" : operand(part, Conditional));
    is_simple = is_simple && (part.children.empty() || part.kind == Kind::Unary);
  }
  if (parts.back().empty()) parts.pop_back();
  std::string result = parts[0];
  for (size_t i = 1; i < parts.size(); ++i) {
    const bool before = !is_simple && !parts[i - 1].empty();
    const bool after = !is_simple && !parts[i].empty();
    result += text("{}:{}{}", before ? " " : "", after ? " " : "", parts[i]);
  }
  return result;
}

std::string binary(const Expression& expression) {
  const auto& [symbol, level] = spelling_of(expression.operators[0]);
  const Expression& left = expression.children[0];
  const Expression& right = expression.children[1];
  if (level != Power)
    return text("{} {} {}", operand(left, level), symbol, operand(right, level + 1));
  const char* gap = left.children.empty() && right.children.empty() ? "" : " ";
  return text("{}{}**{}{}", operand(left, Atom), gap, gap, operand(right, Sign));
}

std::string comparison(const Expression& chain) {
  std::string result = operand(chain.children[0], BitOr);
  for (size_t i = 0; i < chain.operators.size(); ++i) {
    result +=
        text(" {} {}", spelling_of(chain.operators[i]).text, operand(chain.children[i + 1], BitOr));
  }
  return result;
}

/// A comment stays one line of printable text, whatever it held.
std::string comment(std::string line) {
  std::erase_if(line, [](char each) { return static_cast<unsigned char>(each) < ' '; });
  return line;
}

std::string block(const Block& statements, int indent) {
  if (statements.empty()) return std::string(indent, ' ') + "pass\n";
  std::string result;
  for (const Statement& statement : statements) {
    if (statement.after_blank_line && !result.empty()) result += '\n';
    result += print(statement, indent);
  }
  return result;
}

std::string header(const Statement& statement) {
  using enum Statement::Kind;
  const Expression& subject = statement.value;
  switch (statement.kind) {
    case Evaluate: return print(subject);
    case Assign: return join(statement.targets, " = ", target) + " = " + value(subject);
    case Augment:
      return text("{} {}= {}", print(statement.targets[0]), spelling_of(statement.op).text,
                  value(subject));
    case If: return text("if {}:", print(subject));
    case For: return text("for {} in {}:", target(statement.targets[0]), print(subject));
    case With:
      return text("with {}{}:", print(subject),
                  statement.targets.empty() ? "" : " as " + print(statement.targets[0]));
    case Define:
      return text("def {}({}):", statement.targets[0].text, parameters(statement.parameters));
    case Return: return subject.kind == Kind::None ? "return" : "return " + value(subject);
    case Assert:
      return text("assert {}{}", print(subject),
                  statement.message.empty() ? "" : ", " + quoted(statement.message, false));
    case Continue: return "continue";
    case Pass: break;
    default: throw InternalError("host code cannot be printed");
  }
  return "pass";
}

std::string lines_of(const Statement& statement, int indent, std::string_view prefix) {
  const std::string margin(indent, ' ');
  if (statement.kind == Statement::Kind::Evaluate && statement.value.kind == Kind::String) {
    return margin + quoted(statement.value.text, true) + "\n";
  }
  const std::string first = std::string(prefix) + header(statement);
  std::string result = wrap(first, indent);
  if (!statement.trailing_comment.empty()) {
    result.insert(result.size() - 1, "  " + comment(statement.trailing_comment));
  }
  if (!first.ends_with(':')) return result;
  result += block(statement.body, indent + 4);
  const Block& otherwise = statement.otherwise;
  if (otherwise.size() == 1 && otherwise[0].kind == Statement::Kind::If) {
    return result + lines_of(otherwise[0], indent, "el");
  }
  return otherwise.empty() ? result : result + margin + "else:\n" + block(otherwise, indent + 4);
}

}  // namespace

std::string print(const Expression& expression) {
  const std::vector<Expression>& children = expression.children;
  switch (expression.kind) {
    case Kind::Name: return expression.text;
    case Kind::Integer:
    case Kind::Real: return std::string(expression.source);
    case Kind::Bool: return expression.integer != 0 ? "True" : "False";
    case Kind::String: return quoted(expression.text, false);
    case Kind::None: return "None";
    case Kind::Ellipsis: return "...";
    case Kind::Tuple:
      if (is_square(expression)) return text("[{}]", items(children));
      return text("({}{})", items(children), children.size() == 1 ? "," : "");
    case Kind::Starred: return "*" + operand(children[0], BitOr);
    case Kind::Attribute:
      return operand(children[0], children[0].kind == Kind::Integer ? Atom + 1 : Atom) + "." +
             expression.text;
    case Kind::Subscript: {
      const bool is_tuple = children[1].kind == Kind::Tuple && !children[1].children.empty();
      const bool is_single = is_tuple && children[1].children.size() == 1;
      return text("{}[{}{}]", operand(children[0], Atom),
                  is_tuple ? items(children[1].children) : print(children[1]),
                  is_single ? "," : "");
    }
    case Kind::Slice: return slice(expression);
    case Kind::Call: return call(expression);
    case Kind::Keyword: return expression.text + "=" + print(children[0]);
    case Kind::Unary: {
      const auto& [symbol, level] = spelling_of(expression.operators[0]);
      return std::string(symbol) + operand(children[0], level);
    }
    case Kind::Binary: return binary(expression);
    case Kind::Compare: return comparison(expression);
    case Kind::And: return operand(children[0], And) + " and " + operand(children[1], Not);
    case Kind::Or: return operand(children[0], Or) + " or " + operand(children[1], And);
    case Kind::Conditional:
      return text("{} if {} else {}", operand(children[1], Or), operand(children[0], Or),
                  print(children[2]));
    case Kind::Lambda:
      return text("lambda{}{}: {}", expression.parameters.empty() ? "" : " ",
                  parameters(expression.parameters), print(children[0]));
    case Kind::Comprehension: return text("[{}]", clauses(expression));
    case Kind::ForClause:
      return text("for {} in {}", target(children[0]), operand(children[1], Or));
    case Kind::IfClause: break;
    default: throw InternalError("host code cannot be printed");
  }
  return "if " + operand(children[0], Or);
}

std::string print(const Statement& statement, int indent) {
  std::string result;
  for (const std::string& line : statement.comments) {
    result += std::string(indent, ' ') + comment(line) + "\n";
  }
  for (const Expression& decorator : statement.decorators) {
    result += wrap("@" + print(decorator), indent);
  }
  return result + lines_of(statement, indent, "");
}

}  // namespace pavo::syntax
