// Calls of builtins, and inlining of helpers and lambdas.
#include <algorithm>

#include "front/builtins.h"
#include "front/suggest.h"

namespace pavo::front {
namespace {

using Kind = syntax::Expression::Kind;

constexpr int deepest_inlining = 32;

/// Python runs the top level of a file when it imports it, and there most of `pv` can only raise.
void require_callable_here(const Builder& builder, const Builtin& builtin) {
  if (builtin.owner != Owner::Pavo) return;
  const bool declares = builtin.name == "shared" || builtin.name.ends_with("barrier");
  if (declares) builder.require_launch(text("pv.{}", builtin.name));
  if (builder.mode != Mode::Module) return;
  if (builtin.name == "dims" || builtin.name == "dtypes" || builtin.name == "cdiv") return;
  builder.fail(text("pv.{} can be called only inside a kernel", builtin.name),
               "move it into the kernel or a helper; constants can use Python's math module");
}

}  // namespace

Object Interpreter::make_closure(std::string name, const std::vector<syntax::Parameter>& parameters,
                                 const syntax::Block* body, const Expression* result) {
  Closure closure{std::move(name), &parameters, {}, body, result, frame_.scope};
  if (body != nullptr) closure.name = text("`{}`", closure.name);
  for (const syntax::Parameter& parameter : parameters) {
    if (parameter.default_value)
      closure.defaults[parameter.name] = evaluate(*parameter.default_value);
  }
  return closure;
}

Object Interpreter::evaluate_call(const Expression& call) {
  const Object callee = evaluate(call.children[0]);
  const auto* function = callee.as<BuiltinFunction>();
  if (function == nullptr && callee.as<Closure>() == nullptr) {
    at(call.children[0].span);
    const auto* type = callee.as<ElementType>();
    builder_.fail(text("{} cannot be called", builder_.describe(callee)),
                  type != nullptr ? text("convert with x.to(pv.{})", name(type->dtype))
                                  : "delete the brackets, or add the operator that is missing");
  }
  const Arguments arguments =
      evaluate_arguments(call, function != nullptr ? function->builtin : nullptr);
  const Span span = at(call.span);
  if (function != nullptr) require_callable_here(builder_, *function->builtin);
  Object result = function != nullptr
                      ? function->builtin->run(Call(*this, builder_, *function, arguments, call))
                      : inline_call(*callee.as<Closure>(), arguments, std::make_shared<Span>(span));
  builder_.span = span;
  return result;
}

Arguments Interpreter::evaluate_arguments(const Expression& call, const Builtin* builtin) {
  Arguments arguments;
  for (size_t i = 1; i < call.children.size(); ++i) {
    const Expression& child = call.children[i];
    if (child.kind == Kind::Starred) {
      for (const Object& item : items_of(evaluate(child.children[0]))) {
        spend(1, child.span);
        arguments.push_back({"", item, at(child.span)});
      }
      continue;
    }
    const bool named = child.kind == Kind::Keyword;
    const std::string name = named ? child.text : "";
    const Expression& expression = named ? child.children[0] : child;
    const Passing passing =
        builtin != nullptr ? passing_of(*builtin, name, arguments.size()) : Passing::Value;
    const Override mode(builder_.mode, passing == Passing::Claim ? Mode::Contract : builder_.mode);
    const Object value =
        passing == Passing::Place ? evaluate_place(expression) : evaluate(expression);
    arguments.push_back({name, value, at(expression.span)});
  }
  return arguments;
}

Variables Interpreter::bind_parameters(const Closure& closure, const Arguments& arguments) {
  std::vector<std::string> names;
  for (const syntax::Parameter& parameter : *closure.parameters) names.push_back(parameter.name);
  const std::string usage = text("its parameters are ({})", join(names));
  Variables bound;
  size_t next = 0;
  const auto has_positional = [&] {
    return next < arguments.size() && arguments[next].name.empty();
  };
  for (const syntax::Parameter& parameter : *closure.parameters) {
    if (parameter.variadic) {
      Tuple rest;
      while (has_positional()) rest.items.push_back(arguments[next++].value);
      bound[parameter.name] = rest;
    } else if (!parameter.keyword_only && has_positional()) {
      bound[parameter.name] = arguments[next++].value;
    }
  }
  if (has_positional()) builder_.fail(text("{} is given too many arguments", closure.name), usage);
  for (; next < arguments.size(); ++next) {
    const std::string& name = arguments[next].name;
    if (std::find(names.begin(), names.end(), name) == names.end()) {
      builder_.fail(text("{} has no parameter `{}`", closure.name, name),
                    suggest(name, names, usage));
    }
    if (!bound.emplace(name, arguments[next].value).second) {
      builder_.fail(text("{} is given `{}` twice", closure.name, name), usage);
    }
  }
  bound.insert(closure.defaults.begin(), closure.defaults.end());
  for (const std::string& name : names) {
    if (!bound.contains(name))
      builder_.fail(text("{} is not given `{}`", closure.name, name), usage);
  }
  return bound;
}

Object Interpreter::inline_call(const Closure& closure, const Arguments& arguments,
                                std::shared_ptr<const Span> caller) {
  if (calls_ >= deepest_inlining) {
    builder_.span.caller = nullptr;
    builder_.fail(text("helpers call each other more than {} deep", deepest_inlining),
                  "every call is inlined, so a recursion must end on a compile-time condition");
  }
  const Variables parameters = bind_parameters(closure, arguments);
  const Override calls(calls_, calls_ + 1);
  const Override keep_span(builder_.span, builder_.span);
  const Override frame(frame_, {new_scope(closure.scope->file, closure.scope), std::move(caller),
                                builder_.enclosing.size()});
  for (const auto& [name, value] : parameters) bind(name, value);
  return closure.body != nullptr ? run_body(*closure.body) : evaluate(*closure.result);
}

void Interpreter::run_kernel(const KernelFile& file, const Statement& kernel,
                             Variables parameters) {
  const Override frame(frame_, {new_scope(&file, nullptr)});
  frame_.scope->variables = std::move(parameters);
  if (!run_body(kernel.body).is_none()) {
    builder_.fail("a kernel returns nothing", "store its results to a pv.Out parameter");
  }
}

Object Interpreter::run_body(const syntax::Block& body) {
  std::set<std::string> locals;
  syntax::collect_assigned(body, locals);
  for (const std::string& name : locals) {
    frame_.scope->variables.emplace(
        name, Unusable{text("`{}` is used before it is assigned", name),
                       "assign it first; a name that a function assigns anywhere is local to it"});
  }
  execute(body);
  return frame_.returned.value_or(Object());
}

}  // namespace pavo::front
