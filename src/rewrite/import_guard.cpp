#include "rewrite/import_guard.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "rewrite/graft.h"

namespace pavo::rewriting {
namespace {

using syntax::Token;

constexpr int64_t largest_exponent = 62;

bool is_plain(const Expression& expression) {
  static const Names constants = {"pv.inf", "math.inf", "math.pi", "math.e"};
  static const Names functions = {"pv.cdiv",  "min",       "max",     "math.sqrt",
                                  "math.log", "math.log2", "math.exp"};
  const std::vector<Expression>& parts = expression.children;
  switch (expression.kind) {
    case Kind::Name:
    case Kind::Integer:
    case Kind::Real:
    case Kind::Bool:
    case Kind::None: return true;
    case Kind::Attribute:
      return constants.contains(print(expression)) ||
             (print(parts[0]) == "pv" && dtype_named(expression.text));
    case Kind::Call:
      return functions.contains(print(parts[0])) &&
             std::all_of(parts.begin() + 1, parts.end(), is_plain);
    case Kind::Binary:
      if (is_binary(expression, Operator::Power) || is_binary(expression, Operator::ShiftLeft)) {
        const Expression& power = parts[1].kind == Kind::Unary ? parts[1].children[0] : parts[1];
        if (power.kind != Kind::Real &&
            (power.kind != Kind::Integer || power.integer > largest_exponent))
          return false;
      }
      [[fallthrough]];
    case Kind::Tuple:
    case Kind::Unary:
    case Kind::Compare:
    case Kind::Conditional: return std::ranges::all_of(parts, is_plain);
    default: return false;
  }
}

void require_plain(const Expression& expression) {
  if (!is_plain(expression))
    throw Forbidden(expression.span,
                    "Python would evaluate this on import, and it is not a plain constant");
}

bool is_plain_type(const Expression& type) {
  static const Names forms = {"pv.In", "pv.Out", "pv.InOut", "pv.Const"};
  if (is_binary(type, Operator::BitOr) && type.children[1].kind == Kind::None)
    return is_plain_type(type.children[0]);
  if (type.kind == Kind::Subscript)
    return forms.contains(print(type.children[0])) && is_plain(type.children[1]);
  return forms.contains(print(type)) || is_plain(type);
}

bool is_special(const std::string& name) {
  return name.starts_with("__") ||
         std::ranges::any_of(name, [](unsigned char each) { return each >= 0x80; });
}

/// The expressions of a definition that Python evaluates when it runs the definition itself.
std::vector<const Expression*> evaluated_on_import(const Statement& definition) {
  std::vector<const Expression*> found = {&definition.value};
  for (const Expression& decorator : definition.decorators) found.push_back(&decorator);
  for (const syntax::Parameter& parameter : definition.parameters) {
    if (parameter.annotation) found.push_back(&*parameter.annotation);
    if (parameter.default_value) found.push_back(&*parameter.default_value);
  }
  return found;
}

}  // namespace

bool is_docstring(const Token& token) {
  return token.kind == Token::Kind::String && (token.text[0] == '"' || token.text[0] == '\'');
}

Statement only_definition(const syntax::File& file, const syntax::Section& section) {
  const Statement* found = nullptr;
  for (const syntax::Binding& binding : file.bindings) {
    if (binding.span.line < section.span.line || binding.span.line > section.last_line) continue;
    if (binding.fault && section.tokens[0].is("@")) throw UserError(*binding.fault);
    if (binding.statement && !binding.fault &&
        (found == nullptr || found == binding.statement.get())) {
      found = binding.statement.get();
      continue;
    }
    found = nullptr;
    break;
  }
  if (found == nullptr)
    throw Forbidden(section.span, "this is host code, which the front end skips");
  Statement definition = *found;
  syntax::attach_comments(definition);
  if (definition.kind == Statement::Kind::Define && definition.decorators.empty()) {
    throw Forbidden(section.span,
                    "a function without `@pv.inline` is host code, which the front end skips");
  }
  const auto source = syntax::make_source("", print(definition));
  std::multiset<std::string_view> names;
  for (const Token& token : syntax::tokenize(source)) names.insert(token.text);
  for (const Token& token : section.tokens) {
    if (token.kind != Token::Kind::Name || !names.extract(token.text).empty()) continue;
    throw Forbidden({file.source, token.line, token.column, token.length},
                    "the front end skips this");
  }
  return definition;
}

void check_definition(const Statement& definition) {
  static const Names reserved = {"pv", "math", "min", "max"};
  for (const std::string& name : writes(definition)) {
    if (is_special(name) || reserved.contains(name))
      throw Forbidden(definition.span, text("`{}` cannot be defined here", name));
  }
  if (definition.kind == Statement::Kind::Assign) {
    for (const Expression& target : definition.targets) require_plain(target);
    return require_plain(definition.value);
  }
  for (const Expression& decorator : definition.decorators) {
    if (print(decorator) != "pv.inline")
      throw Forbidden(decorator.span, "a helper has only the decorator `@pv.inline`");
  }
  for (const syntax::Parameter& parameter : definition.parameters) {
    if (parameter.annotation)
      throw Forbidden(parameter.annotation->span,
                      "the front end skips the annotations of a helper");
    if (parameter.default_value) require_plain(*parameter.default_value);
  }
}

void check_kernel(const Statement& kernel, const Statement& original) {
  if (kernel.decorators.size() != 1)
    throw Forbidden(kernel.span, "the kernel has only the decorator `@pv.kernel`");
  const Expression& decorator = kernel.decorators[0];
  const auto callee = [](const Expression& each) {
    return print(each.kind == Kind::Call ? each.children[0] : each);
  };
  if (callee(decorator) != "pv.kernel" && callee(decorator) != callee(original.decorators.at(0))) {
    throw Forbidden(decorator.span, "the kernel has only the decorator `@pv.kernel`");
  }
  for (size_t i = 1; decorator.kind == Kind::Call && i < decorator.children.size(); ++i) {
    const Expression& given = decorator.children[i];
    if (given.kind != Kind::Keyword || given.children[0].kind != Kind::String) {
      require_plain(given.kind == Kind::Keyword ? given.children[0] : given);
    }
  }
  for (const syntax::Parameter& parameter : kernel.parameters) {
    const auto before =
        std::ranges::find(original.parameters, parameter.name, &syntax::Parameter::name);
    const auto is_unchanged = [&](auto part) {
      return before != original.parameters.end() && (*before).*part &&
             print(*((*before).*part)) == print(*(parameter.*part));
    };
    if (parameter.default_value && !is_unchanged(&syntax::Parameter::default_value))
      require_plain(*parameter.default_value);
    if (!parameter.annotation || is_unchanged(&syntax::Parameter::annotation) ||
        is_plain_type(*parameter.annotation))
      continue;
    throw Forbidden(parameter.annotation->span,
                    "Python would evaluate this on import, and it is not a plain type");
  }
}

void check_names(const Statement& definition, const Names& globals, const Names& visible,
                 const Names& above) {
  static const Names language = {"range", "min", "max", "abs",  "int",
                                 "float", "len", "all", "tuple"};
  Statement copy = definition;
  Names inner;
  walk_statements(definition.body, [&](const Statement& each) { inner.merge(writes(each)); });
  walk(copy, [&](const Expression& each) {
    const bool is_reserved = each.kind == Kind::Attribute
                                 ? each.text.starts_with("_")
                                 : each.kind == Kind::Name && each.text.starts_with("__");
    if (is_reserved) throw Forbidden(each.span, text("`{}` means nothing in a kernel", each.text));
    if (each.kind != Kind::Name || !globals.contains(each.text) || inner.contains(each.text))
      return;
    if (visible.contains(each.text) || language.contains(each.text)) return;
    throw UserError(FindingKind::Type, each.span, text("`{}` is not defined", each.text),
                    "assign it, or spell it with `pv.`");
  });
  for (const Expression* part : evaluated_on_import(definition)) {
    for (const std::string& name : reads(*part)) {
      if (above.contains(name) || name == "min" || name == "max") continue;
      throw Forbidden(part->span,
                      text("Python would evaluate `{}` on import, before it is defined", name));
    }
  }
}

void check_evaluated(const Draft& draft, Statement definition, Block known) {
  Names old;
  walk(known, [&](const Expression& each) { old.insert(print(each)); });
  const auto require_read = [&](const Expression& each) {
    if (draft.was_evaluated(each) || each.source.empty() || old.contains(print(each))) return;
    throw Forbidden(each.span,
                    "this is in a branch that is never taken, so the front end skips it");
  };
  if (definition.kind == Statement::Kind::Assign && !draft.was_evaluated(definition.value)) {
    throw Forbidden(definition.span,
                    "only a branch that is never taken uses this, so the front end skips it");
  }
  walk_statements(definition.body, [&](const Statement& each) {
    if (each.value.kind != Kind::String) require_read(each.value);
    const bool is_decided = each.kind == Statement::Kind::If && draft.fact(each.value).constant;
    for (const Block* arm : {&each.body, &each.otherwise}) {
      if (!is_decided || std::ranges::count(*arm, Statement::Kind::Continue, &Statement::kind) == 0)
        continue;
      throw Forbidden(each.span, "a `continue` cannot depend on constants alone");
    }
  });
  walk(definition.body, [&](const Expression& each) {
    if (each.kind == Kind::Call) require_read(each);
  });

  for (const Expression* part : evaluated_on_import(definition)) {
    const bool is_type = part->kind == Kind::Subscript ? print(part->children[0]) != "pv.Const"
                                                       : is_binary(*part, Operator::BitOr);
    if (is_type || old.contains(print(*part))) continue;
    const auto may_raise = [&](const Expression& each) {
      const bool computes = each.kind == Kind::Call || is_binary(each, Operator::Power) ||
                            is_binary(each, Operator::Divide);
      const bool is_decorator = std::ranges::count(definition.decorators, &each,
                                                   [](const Expression& one) { return &one; }) > 0;
      return computes && !is_decorator && !std::isfinite(draft.fact(each).constant.value_or(NAN));
    };
    if (contains(*part, may_raise))
      throw Forbidden(part->span, "this is not a finite constant, so Python might raise on import");
  }
}

}  // namespace pavo::rewriting
