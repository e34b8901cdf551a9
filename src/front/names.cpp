// What names and attributes mean.
#include "front/builtins.h"
#include "front/subscript.h"
#include "front/suggest.h"
#include "front/views.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using syntax::Binding;

bool imports_all_of_pavo(const KernelFile& file) {
  for (const Binding* binding : file.bindings_of("*")) {
    if (is_pavo(binding->module)) return true;
  }
  return false;
}

std::vector<std::string> bound_names(const KernelFile& file) {
  std::vector<std::string> names;
  for (const Binding& binding : file.tree.bindings) names.push_back(binding.name);
  return names;
}

/// Whether `import package.a.b` in this file passes through `module`.
bool leads_to_import(const KernelFile& file, const std::string& module) {
  for (const auto& [name, imported] : file.imports) {
    if (name == module || name.starts_with(module + ".")) return true;
  }
  return is_pavo(module);
}

Object field_of(Builder& builder, int operand, const std::string& name) {
  if (builder.assertion == nullptr)
    builder.fail("tags exist only in a predicate", "use them there");
  const FieldId field = builder.field(name);
  for (const tile::AssertTags::FieldUse& use : builder.assertion->fields) {
    if (use.operand == operand && use.field == field) return Integer{use.variable};
  }
  builder.assertion->fields.push_back({builder.bound_variable(name), operand, field});
  return Integer{builder.assertion->fields.back().variable};
}

Object slot_buffer(const Builder& builder, const Slot& slot, const std::string& name) {
  std::vector<std::string> names;
  for (const auto& [buffer_name, buffer] : slot.pipe.buffers) {
    if (buffer_name == name) return whole_view(builder, {tile::Space::Shared, buffer, slot.value});
    names.push_back(buffer_name);
  }
  builder.fail(text("this pipe has no buffer `{}`", name),
               suggest(name, names, "its buffers are " + join(names)));
}

Object member_of(const Builder& builder, const Groups& groups, const std::string& name) {
  if (groups.members.contains(name)) return groups.members.at(name);
  std::vector<std::string> names;
  for (const auto& member : groups.members) names.push_back(member.first);
  builder.fail(text("{} has no `{}`", Groups::noun, name),
               suggest(name, names, "it has " + join(names)));
}

Owner owner_of_methods(const Builder& builder, const Object& object, const std::string& name) {
  if (object.as<View>() != nullptr) return Owner::View;
  if (object.as<Pipe>() != nullptr) return Owner::Pipe;
  if (object.as<Sequences>() != nullptr) return Owner::Sequences;
  if (form_of(builder, object)) return Owner::Number;
  if (const auto* barrier = object.as<Barrier>()) {
    const auto kind = builder.kernel.barriers[barrier->reference.array].kind;
    return kind == tile::BarrierArray::Kind::Named ? Owner::NamedBarrier : Owner::Mbarrier;
  }
  builder.fail(text("{} has no attribute `{}`", builder.describe(object), name),
               object.as<Gather>() != nullptr ? "read it with pv.load(...) first"
               : object.as<Tuple>() != nullptr
                   ? "a list cannot change; write `items = items + [x]`, or a comprehension"
               : object.as<Barriers>() != nullptr ? "choose one barrier first, as in bars[0]"
                                                  : "check what this expression gives");
}

Object shape_tuple(const Builder& builder, const Object& object) {
  Tuple shape;
  if (const auto* view = object.as<View>()) {
    for (const View::Axis& axis : view->axes) shape.items.push_back(length_of(axis));
    return shape;
  }
  for (const int64_t extent : number_form(builder, object).shape) {
    shape.items.emplace_back(Integer{extent});
  }
  return shape;
}

}  // namespace

Object Interpreter::look_up(const std::string& name) {
  for (const Scope* scope = frame_.scope; scope != nullptr; scope = scope->parent) {
    const auto found = scope->variables.find(name);
    if (found == scope->variables.end()) continue;
    if (const auto* why = found->second.as<Unusable>()) builder_.fail(why->message, why->hint);
    return found->second;
  }
  const KernelFile& file = *frame_.scope->file;
  if (std::optional<Object> value = global(file, name)) return *value;
  if (std::optional<Object> value = find_builtin(Owner::Python, name)) return *value;

  std::vector<std::string> known = builtin_names(Owner::Python);
  for (const std::string& global_name : bound_names(file)) known.push_back(global_name);
  for (const Scope* scope = frame_.scope; scope != nullptr; scope = scope->parent) {
    for (const auto& variable : scope->variables) known.push_back(variable.first);
  }
  builder_.fail(
      text("`{}` is not defined", name),
      find_builtin(Owner::Pavo, name)
          ? text("did you mean `pv.{}`?", name)
          : suggest(name, known, "assign it, declare it with pv.dims, or import it by name"));
}

std::optional<Object> Interpreter::global(const KernelFile& file, const std::string& name) {
  const Binding* binding = file.find(name, builder_.span);
  if (binding == nullptr) {
    return imports_all_of_pavo(file) ? find_builtin(Owner::Pavo, name) : std::nullopt;
  }
  const auto [entry, is_new] = globals_.try_emplace(binding);
  if (is_new) entry->second = bound_value(file, *binding);
  if (!entry->second) {
    builder_.fail(text("`{}` is defined in terms of itself", name), "give it a value of its own");
  }
  if (const auto* why = entry->second->as<Unusable>()) builder_.fail(why->message, why->hint);
  return entry->second;
}

Object Interpreter::bound_value(const KernelFile& file, const Binding& binding) {
  const bool is_function = binding.kind == Binding::Kind::Function;
  if (builder_.program && file.decorator(binding, "kernel") != nullptr) {
    builder_.fail(
        text("`{}` is a kernel, with a contract of its own", binding.name),
        "put its body in a @pv.inline helper, and call that under `with pv.launch(name):`");
  }
  if (is_function && file.decorator(binding, "inline") == nullptr) {
    builder_.fail(text("`{}` is not a helper, so a kernel cannot call it", binding.name),
                  "a helper is a function decorated with @pv.inline");
  }
  if (binding.fault) throw UserError(*binding.fault);
  if (binding.kind == Binding::Kind::HostCode) {
    builder_.fail(text("`{}` is bound by host code on line {}, which Pavo does not run",
                       binding.name, binding.span.line),
                  "assign it once, at the top level of the file, or make it a pv.Const parameter");
  }
  const Override<int> level = descend(builder_.span);
  if (binding.kind == Binding::Kind::Import) {
    const Namespace module{&file, binding.module};
    return binding.member.empty() ? module : module_member(module, binding.member);
  }

  const Statement& statement = *binding.statement;
  const Override keep_span(builder_.span, builder_.span);
  const Override mode(builder_.mode, Mode::Module);
  const Override frame(frame_, {new_scope(&file, nullptr)});
  if (is_function) {
    if (statement.decorators.size() > 1) {
      at(binding.span);
      builder_.fail("a helper takes no decorator but @pv.inline", "Pavo cannot run the others");
    }
    return make_closure(binding.name, statement.parameters, &statement.body, nullptr);
  }
  const Object value = evaluate(statement.value);
  frame_.scope = new_scope(&file, nullptr);
  for (const Expression& target : statement.targets) assign(target, value);
  return frame_.scope->variables.at(binding.name);
}

Object Interpreter::module_member(const Namespace& module, const std::string& name) {
  const KernelFile& importer = *module.importer;
  const std::string inner = submodule(module.name, name);
  const bool is_builtin = is_pavo(module.name) || module.name == "math";
  const Owner owner = is_pavo(module.name) ? Owner::Pavo : Owner::Math;
  const auto found = importer.imports.find(module.name);
  const KernelFile* file = found == importer.imports.end() ? nullptr : found->second;

  std::optional<Object> value;
  if (is_builtin) value = find_builtin(owner, name);
  if (file != nullptr) value = global(*file, name);
  if (value) return *value;
  if (leads_to_import(importer, inner)) return Namespace{&importer, inner};
  for (const std::string& attempted : {module.name, inner}) {
    const auto fault = importer.unreadable_imports.find(attempted);
    if (fault != importer.unreadable_imports.end()) throw UserError(fault->second);
  }
  if (!is_builtin && file == nullptr) {
    builder_.fail(text("cannot find `{}` in a kernel file named `{}`", name, module.name),
                  "a kernel can use only pavo, math, and the helpers and constants of kernel "
                  "files beside this one or on the import path");
  }
  builder_.fail(
      text("`{}` has no `{}` that a kernel can use", module.name, name),
      suggest(
          name, is_builtin ? builtin_names(owner) : bound_names(*file),
          is_builtin
              ? "`pavo docs language` lists every name, and `pavo docs triton` translates Triton's"
              : text("define it in {}", file->tree.source->path)));
}

Object Interpreter::attribute(const Object& object, const std::string& name) {
  if (const auto* module = object.as<Namespace>()) return module_member(*module, name);
  if (const auto* groups = object.as<Groups>()) return member_of(builder_, *groups, name);
  if (const auto* slot = object.as<Slot>()) return slot_buffer(builder_, *slot, name);
  if (const auto* tags = object.as<OperandTags>()) return field_of(builder_, tags->operand, name);

  const auto* view = object.as<View>();
  const Owner owner = owner_of_methods(builder_, object, name);
  const bool has_shape = owner == Owner::View || owner == Owner::Number;
  if (const std::optional<Object> method = find_builtin(owner, name)) {
    return BuiltinFunction{method->as<BuiltinFunction>()->builtin, object};
  }
  std::vector<std::string> known = builtin_names(owner);
  if (has_shape) {
    if (name == "T") return transposed(builder_, object);
    if (name == "shape") return shape_tuple(builder_, object);
    if (name == "dtype") {
      return ElementType{view != nullptr ? tile::dtype_of(builder_.kernel, view->memory)
                                         : number_form(builder_, object).dtype};
    }
    known.insert(known.end(), {"T", "shape", "dtype"});
  }
  builder_.fail(text("{} has no attribute `{}`", builder_.describe(object), name),
                has_shape && find_builtin(Owner::Pavo, name)
                    ? text("call pv.{}(...) on it", name)
                    : suggest(name, known, "it has " + join(known)));
}

Object Interpreter::captured(Object object) {
  const auto* value = object.as<Tile>();
  if (value == nullptr || builder_.assertion == nullptr) return object;
  const Form form = number_form(builder_, object);
  if (is_float(form.dtype) || !form.shape.empty()) return object;
  const bool is_bool = form.dtype == DType::Bool;
  std::vector<tile::AssertTags::Capture>& captures = builder_.assertion->captures;
  for (const tile::AssertTags::Capture& capture : captures) {
    if (capture.value == value->id) return Integer{capture.variable, is_bool};
  }
  const std::string& name = builder_.kernel.value(value->id).name;
  captures.push_back({builder_.bound_variable(name.empty() ? "value" : name), value->id});
  return Integer{captures.back().variable, is_bool};
}

}  // namespace pavo::front
