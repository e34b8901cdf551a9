#include "rewrite/draft.h"

#include <algorithm>

#include "front/files.h"
#include "lower/lower.h"

namespace pavo::rewriting {
namespace {

bool imports_pavo_as_pv(const syntax::Binding& binding) {
  return binding.name == "pv" && front::is_pavo(binding.module) && binding.member.empty();
}

bool is_grid(const Statement& statement) {
  return statement.kind == Statement::Kind::For && is_call(statement.value, "grid");
}

/// The part of an assignment's value that `name` takes, if it is plain to see.
const Expression* part_for(const Statement& statement, const std::string& name) {
  if (statement.kind != Statement::Kind::Assign || statement.targets.size() != 1) return nullptr;
  const Expression& target = statement.targets[0];
  if (target.kind == Kind::Name) return &statement.value;
  const std::vector<Expression>& values = statement.value.children;
  if (statement.value.kind != Kind::Tuple || values.size() != target.children.size())
    return nullptr;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i].kind == Kind::Starred) return nullptr;
    if (target.children[i].kind == Kind::Name && target.children[i].text == name) return &values[i];
  }
  return nullptr;
}

Names own_writes(const Statement& statement) {
  Names names;
  for (const Expression& target : statement.targets) syntax::collect_assigned(target, names);
  return names;
}

}  // namespace

void need(bool condition, const char* otherwise) {
  if (!condition) throw NotApplicable(otherwise);
}

Statement function_named(const front::Module& module, const std::string& name) {
  for (const syntax::Binding& binding : module.tree().bindings) {
    if (binding.name != name || binding.kind != syntax::Binding::Kind::Function) continue;
    Statement function = *binding.statement;
    syntax::attach_comments(function);
    return function;
  }
  throw NotApplicable(text("the file has no function `{}`", name));
}

Draft::Draft(Subject subject, std::string source)
    : subject_(std::move(subject)), module_(front::Module::from_text(subject_.path, "")) {
  read(std::move(source));
}

void Draft::read(std::string source) {
  front::Module module = front::Module::from_text(subject_.path, std::move(source));
  front::Facts facts;
  built_ = module.build(subject_.kernel, subject_.given, &facts);
  need(built_.name == subject_.kernel, "its fallback handles these constants");
  module_ = std::move(module);
  facts_ = std::move(facts);
  kernel = function_named(module_, subject_.kernel);
  kernel.comments.clear();

  const std::string& whole = module_.tree().source->text;
  taken_.clear();
  for (const syntax::Section& section : syntax::outline(module_.tree().source)) {
    taken_.merge(section.names());
    if (section.span.line > kernel.span.line || section.last_line < kernel.span.line) continue;
    const size_t start = section.source.data() - whole.data();
    before_ = whole.substr(0, start);
    after_ = whole.substr(start + section.source.size());
  }
  spell_pavo_as_pv();
}

void Draft::spell_pavo_as_pv() {
  if (std::ranges::none_of(module_.tree().bindings, imports_pavo_as_pv)) {
    need(!taken_.contains("pv"), "the file has another use for the name `pv`");
    before_ += "import pavo as pv\n\n\n";
  }
  walk(kernel.body, [&](Expression& each) {
    if (each.kind != Kind::Call || fact(each.children[0]).kind != Fact::Kind::PavoName) return;
    const std::string& name = fact(each.children[0]).name;
    if (!is_call(each, name)) each.children[0] = code("pv.{}", name);
  });
}

std::string Draft::source() const {
  Statement shown = kernel;
  for (Expression& each : shown.decorators) {
    if (each.kind == Kind::Call && each.children.size() == 1) each = Expression(each.children[0]);
  }
  return before_ + print(shown) + after_;
}

void Draft::reread() { read(source()); }

bool Draft::fits() {
  try {
    reread();
    lower(built_, target(), Variant::Aligned);
  } catch (const UserError&) {
    return false;
  }
  return true;
}

const Fact& Draft::fact(const Expression& expression) const {
  static const Fact unknown;
  const Fact* found = facts_.find(expression.source);
  return found != nullptr ? *found : unknown;
}

std::optional<int64_t> Draft::integer(const Expression& expression) const {
  if (expression.kind == Kind::Integer) return expression.integer;
  const Fact& known = fact(expression);
  if (!known.constant || !known.integer) return std::nullopt;
  return known.integer->value();
}

bool Draft::is_aligned(const Expression& place) const {
  const tile::Memory& memory = fact(place).memory;
  return memory.space == tile::Space::Global &&
         !subject_.unaligned.contains(built_.contract.tensors[memory.index].name);
}

const Expression* Draft::definition(const std::string& name) const {
  const Expression* found = nullptr;
  int assignments = 0;
  walk_statements(kernel.body, [&](const Statement& statement) {
    if (!own_writes(statement).contains(name)) return;
    ++assignments;
    found = part_for(statement, name);
  });
  const bool is_parameter =
      std::ranges::count(kernel.parameters, name, &syntax::Parameter::name) > 0;
  return assignments == 1 && !is_parameter ? found : nullptr;
}

const Expression& Draft::resolved(const Expression& expression) const {
  const Expression* value = expression.kind == Kind::Name ? definition(expression.text) : nullptr;
  return value != nullptr ? resolved(*value) : expression;
}

Names Draft::sources_of(const Expression& expression) const {
  Names names = reads(expression);
  for (size_t before = 0; before != names.size();) {
    before = names.size();
    walk_statements(kernel.body, [&](const Statement& statement) {
      if (is_grid(statement) || statement.kind == Statement::Kind::With) return;
      if (!overlap(writes(statement), names)) return;
      for (const std::string& name : writes(statement)) {
        if (!names.contains(name)) continue;
        const Expression* part = part_for(statement, name);
        const bool is_function = statement.kind == Statement::Kind::Define;
        names.merge(is_function ? reads(statement)
                                : reads(part != nullptr ? *part : statement.value));
      }
    });
  }
  return names;
}

Statement& Draft::grid() {
  const auto found = std::ranges::find_if(kernel.body, is_grid);
  need(found != kernel.body.end(), "the grid loop is not in the kernel's own body");
  return *found;
}

std::string Draft::fresh(const std::string& base) {
  std::string name = base;
  for (int number = 2; !taken_.insert(name).second; ++number) name = text("{}{}", base, number);
  return name;
}

void Draft::declare(Block statements) {
  const size_t position = &grid() - kernel.body.data();
  const bool follows_clause =
      position > 0 && kernel.body[position - 1].kind == Statement::Kind::Evaluate;
  statements.at(0).after_blank_line = follows_clause;
  kernel.body[position].after_blank_line = true;
  insert(kernel.body, position, std::move(statements));
}

void Draft::set_constant(const std::string& name, int64_t value) {
  need(!subject_.given.contains(name), "the constant that it would change is fixed");
  const auto found = std::ranges::find(kernel.parameters, name, &syntax::Parameter::name);
  if (found == kernel.parameters.end()) {
    const bool keyword_only = kernel.parameters.back().keyword_only;
    kernel.parameters.push_back({name, {}, code("pv.Const"), code("{}", value), keyword_only});
    return;
  }
  const bool is_bool = found->default_value && fact(*found->default_value).dtype == DType::Bool;
  found->default_value = is_bool ? code(value != 0 ? "True" : "False") : code("{}", value);
  if (found->annotation->kind != Kind::Subscript) return;
  const auto is_value = [&](const Expression* choice) { return integer(*choice) == value; };
  if (std::ranges::none_of(items_of(found->annotation->children[1]), is_value)) {
    found->annotation = code("pv.Const");
  }
}

Expression& Draft::decorator() {
  need(kernel.decorators.size() == 1, "the kernel has other decorators");
  Expression& decorator = kernel.decorators[0];
  if (decorator.kind != Kind::Call) decorator = code("{}()", decorator);
  return decorator;
}

}  // namespace pavo::rewriting
