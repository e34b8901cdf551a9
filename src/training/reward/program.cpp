#include "training/reward/program.h"

#include <algorithm>
#include <array>

#include "syntax/file.h"
#include "training/reward/ssa/names.h"

namespace pavo::reward {
namespace {

using syntax::Expression;
using syntax::Statement;
using Node = Expression::Kind;

constexpr std::string_view blanks = " \t\r\n";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Prose such as "Sorry" or "Answer: no" can parse too, but is only names.
bool is_python(const std::string& text) {
  try {
    const syntax::Module module = syntax::parse_module("", text);
    return module.body.empty() || std::ranges::any_of(module.body, [](const Statement& each) {
             const Node kind = each.value.kind;
             return each.kind != Statement::Kind::Declare &&
                    (each.kind != Statement::Kind::Evaluate || kind == Node::Call ||
                     kind == Node::String || kind == Node::Ellipsis);
           });
  } catch (const UserError&) {
    return false;
  }
}

bool defines(const std::string& code) {
  return std::ranges::any_of(
      std::array{"\ndef ", "\nasync def ", "\nclass "},
      [&](const char* start) { return ("\n" + code).find(start) != std::string::npos; });
}

std::vector<std::string> fenced_blocks(std::string_view rest) {
  std::vector<std::string> blocks;
  std::optional<size_t> margin;
  bool is_wanted = false;
  while (!rest.empty()) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    rest.remove_prefix(line.size());
    const std::string_view words = trimmed(line);
    const size_t indent = std::min(line.find_first_not_of(' '), line.size());
    const size_t fence = words.find("```");
    if (margin && fence == 0 && indent <= *margin + 3) {
      margin.reset();
    } else if (margin) {
      if (is_wanted) blocks.back() += line.substr(std::min(indent, *margin));
    } else if (fence != std::string_view::npos &&
               words.find(' ', fence + 4) == std::string_view::npos) {
      margin = fence == 0 ? indent : 0;
      const std::string_view language = trimmed(words.substr(words.rfind('`') + 1));
      is_wanted = language.empty() || language.starts_with("py") || language.starts_with("Py");
      if (is_wanted) blocks.emplace_back();
    }
  }
  return blocks;
}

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

std::optional<std::string> program_in(const std::string& reply) {
  if (trimmed(reply).empty()) return std::nullopt;
  if (is_python(reply)) return reply;
  constexpr std::string_view end_of_thought = "</think>";
  const size_t thought = reply.rfind(end_of_thought);
  if (thought != std::string::npos)
    return program_in(reply.substr(thought + end_of_thought.size()));
  const std::vector<std::string> blocks = fenced_blocks(reply);
  const auto defining = std::find_if(blocks.rbegin(), blocks.rend(), defines);
  if (defining != blocks.rend()) return *defining;
  if (!blocks.empty()) return blocks.back();
  const std::string_view start = trimmed(reply);
  if (defines(reply) || start.starts_with("import ")) return reply;
  return std::nullopt;
}

bool is_empty(const syntax::Block& program) { return !has_work(program, {}); }

}  // namespace pavo::reward
