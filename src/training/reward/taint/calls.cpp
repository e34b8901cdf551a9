// Calls: of the file's own functions and classes, and of everything else.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

using Type = Object::Type;

constexpr size_t call_work = 8;

bool is_positional(const Argument& argument) {
  return argument.label.empty() || argument.label == "*";
}

bool is_decorated(const ssa::Function& function, const char* decorator) {
  return std::ranges::count(function.decorators, decorator) > 0;
}

bool is_constructor(const std::string& name) {
  return std::isupper(static_cast<unsigned char>(name[name.rfind('.') + 1])) ||
         name.ends_with(".create");
}

}  // namespace

Value Call::at(int position, std::span<const std::string> keywords) const {
  if (position == -1) return receiver;
  Value result;
  int count = 0;
  bool is_counted = true;
  for (const Argument& argument : arguments) {
    is_counted = is_counted && argument.label != "*";
    const bool may_be_it =
        !is_positional(argument)
            ? !keywords.empty() && (argument.label == "**" || keywords[0] == "*" ||
                                    std::ranges::count(keywords, argument.label) > 0)
        : is_counted ? count++ == position
                     : count <= position && position != by_keyword;
    if (may_be_it) result.join(argument.value);
  }
  return result;
}

std::vector<Argument> Analysis::unpacked(const Value& callee, std::vector<Argument> arguments) {
  std::vector<Argument> result;
  for (Argument& argument : arguments) {
    if (!argument.label.starts_with('*')) {
      result.push_back(std::move(argument));
      continue;
    }
    const Value& all = argument.value;
    const bool is_keywords = argument.label == "**";
    if (is_keywords &&
        (has(callee, Type::Class) || std::ranges::any_of(callee.names, is_constructor))) {
      reach("<the fields of a new record>", {all});
    }
    const Object* object =
        all.objects.size() == 1 && !all.is_unknown ? &objects_[all.objects[0]] : nullptr;
    if (object != nullptr && object->type == (is_keywords ? Type::Dictionary : Type::Sequence) &&
        object->settled == SIZE_MAX && object->rest.when_true.is_unreachable) {
      for (size_t i = 0; const auto& [key, field] : object->fields) {
        result.push_back({is_keywords ? key : "",
                          is_keywords ? field : item(all, Value::literal(std::to_string(i++)))});
      }
    } else {
      result.push_back({argument.label, is_keywords ? item(all, Value::unknown()) : element(all)});
    }
  }
  return result;
}

Value Analysis::call(const Value& callee, const std::vector<Argument>& arguments) {
  if (++nesting_ > deepest_call) throw ssa::TooComplex("its calls are nested too deeply");
  const Facts before = frame().facts;
  Facts after = Facts::never();
  Value result;
  bool is_first = true;
  const auto may_be = [&](const Value& outcome) {
    result.join(outcome);
    if (std::exchange(is_first, false)) after = frame().facts;
    after.meet(std::exchange(frame().facts, before));
  };
  Value receiver = callee.receiver != nullptr ? *callee.receiver : Value();
  origins_.apply(before, receiver);
  for (const std::string& name : callee.names) may_be(call_external({name, receiver, arguments}));
  for (const int object : callee.objects) {
    if (objects_[object].type != Type::Opaque) may_be(call_object(object, receiver, arguments));
  }
  for (const int object : callee.objects) {
    // It may wrap what it was made from, as `functools.partial` does.
    if (objects_[object].type != Type::Opaque || !active_wrappers_.insert(object).second) continue;
    Value wrapped = objects_[object].rest;
    if (!wrapped.names.empty() || !wrapped.objects.empty()) result.join(call(wrapped, arguments));
    frame().facts = before;
    active_wrappers_.erase(object);
  }
  if (is_first || (callee.is_unknown && callee.names.empty()))
    may_be(call_external({"?", callee, arguments}));
  frame().facts = std::move(after);
  --nesting_;
  return result;
}

Value Analysis::call_object(int object, const Value& receiver, std::vector<Argument> arguments) {
  const Object& own = objects_[object];
  if (own.type == Type::Function) {
    const ssa::Function& function = functions_[own.function];
    const bool binds = !own.parents.objects.empty() && !is_decorated(function, "staticmethod") &&
                       (has(receiver, Type::Instance) || is_decorated(function, "classmethod"));
    if (binds) arguments.insert(arguments.begin(), {"", receiver});
    return call_function(object, arguments);
  }
  const bool constructs = own.type == Type::Class;
  Value self = constructs ? instance_of(object) : Value::object(object);
  objects_[object].is_built = own.is_built || root_.has_input;
  // A member of an enumeration holds nothing of what it was looked up by.
  if (constructs && rules_.enumeration.finds(join(own.parents.names, " ")) &&
      !own.fields.contains("._missing_"))
    return self;
  Value method;
  if (find_member(object, constructs ? "__init__" : "__call__", method)) {
    method.names.clear();
    method.receiver = std::make_shared<const Value>(self);
    const Value result = call(method, arguments);
    return constructs ? self : result;
  }
  if (!constructs) return call_external({"?", self, arguments});
  for (size_t i = 0; i < arguments.size(); ++i) {
    const auto& [label, value] = arguments[i];
    consult(value);
    const std::string& field = label.empty() && i < own.declared.size() ? own.declared[i] : label;
    Object& instance = objects_[self.objects[0]];
    grow(field.empty() || field[0] == '*' ? instance.rest : instance.fields["." + field], value);
  }
  return self;
}

Value Analysis::instance_of(int type) {
  const Value instance = allocate(Type::Instance, std::to_string(type));
  grow(objects_[instance.objects[0]].parents, Value::object(type));
  std::set<int> seen;
  for (std::vector<int> pending = {type}; !pending.empty();) {
    Object& ancestor = objects_[pending.back()];
    const bool is_new = seen.insert(pending.back()).second;
    pending.pop_back();
    if (!is_new || ancestor.type != Type::Class) continue;
    grow(ancestor.rest, instance);
    pending.insert(pending.end(), ancestor.parents.objects.begin(), ancestor.parents.objects.end());
  }
  return instance;
}

Value Analysis::make_closure(const ssa::Instruction& instruction,
                             const std::vector<Value>& defaults) {
  const size_t known = objects_.size();
  Value result = allocate(Type::Function);
  Object& closure = objects_[result.objects[0]];
  closure.function = instruction.number;
  closure.scope = frame().context;
  for (size_t i = 0; i < defaults.size(); ++i)
    grow(closure.fields[instruction.labels[i]], defaults[i]);
  if (objects_.size() > known) closures_.push_back(result.objects[0]);
  return result;
}

/// A decorator from elsewhere is taken to leave its function as it is.
Value Analysis::decorate(const Value& decorator, const Value& function) {
  Value result;
  for (const std::string& name : decorator.names) {
    reach({name}, rules_.about(name));
    for (const int each : function.objects)
      objects_[each].is_record = objects_[each].is_record || rules_.record_type.finds(name);
  }
  for (const int each : decorator.objects) {
    if (objects_[each].type == Type::Function) result.join(call_function(each, {{"", function}}));
  }
  if (result.objects.empty() || !decorator.names.empty()) result.join(function);
  return result;
}

int Analysis::context_for(int closure, const std::string& site) {
  const auto [entry, is_new] =
      context_numbers_.try_emplace(text("{} {}", closure, site), contexts_.size());
  if (is_new) contexts_.push_back({objects_[closure].function, objects_[closure].scope, closure});
  return entry->second;
}

Value Analysis::bound_to(int closure, size_t index, const Call& call) {
  const std::vector<syntax::Parameter>& list = functions_[objects_[closure].function].parameters;
  const syntax::Parameter& parameter = list[index];
  const std::string label = std::to_string(closure);
  if (parameter.variadic) {
    std::vector<Value> items;
    bool is_counted = true;
    for (size_t count = 0; const Argument& argument : call.arguments) {
      is_counted = is_counted && argument.label != "*";
      if (is_positional(argument) && (count++ >= index || !is_counted))
        items.push_back(argument.value);
    }
    return sequence_of(items, is_counted ? items.size() : 0, label);
  }
  if (parameter.takes_keywords) {
    const Value keywords = allocate(Type::Dictionary, label);
    for (const Argument& argument : call.arguments) {
      if (is_positional(argument) ||
          std::ranges::count(list, argument.label, &syntax::Parameter::name) > 0)
        continue;
      set_item(keywords, argument.label == "**" ? argument.value : Value::text(argument.label),
               argument.value);
    }
    return keywords;
  }
  Value given = call.at(parameter.keyword_only ? Call::by_keyword : static_cast<int>(index),
                        {&parameter.name, 1});
  const bool may_be_missing = (given.when_true.is_unreachable && given.when_false.is_unreachable) ||
                              std::ranges::any_of(call.arguments, [](const Argument& each) {
                                return each.label.starts_with('*');
                              });
  if (parameter.default_value && may_be_missing)
    given.join(objects_[closure].fields[parameter.name]);
  return given;
}

Value Analysis::call_function(int closure, const std::vector<Argument>& arguments) {
  const int number = objects_[closure].function;
  const ssa::Function& function = functions_[number];
  const Call call{function.name, {}, arguments};
  const auto is_running = [&](const Frame& each) {
    return each.context >= 0 && contexts_[each.context].function == number;
  };
  if (!frame().facts.is_dead && !frame().facts.is_unreachable) root_.called.insert(closure);
  if (function.is_route && functions_[contexts_[frame().context].function].is_nested)
    wrapped_in_[closure] |= frame().facts.guards;
  const int context =
      context_for(closure, text("{}:{}", contexts_[frame().context].function, frame().position));
  std::vector<Value> parameters;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    origins_.record_step(parameters.emplace_back(bound_to(closure, i, call)), frame().line,
                         text("passed to `{}`", function.name));
  }
  // A recursive call is not followed. What it passes is added to the running call's next pass.
  const auto running = std::ranges::find_if(frames_, is_running);
  if (running != frames_.end()) {
    running->is_recursive = true;
    for (size_t i = 0; i < parameters.size(); ++i) {
      running->has_grown |= widen(running->parameters[i], parameters[i]);
    }
    recent_.clear();
    return running->returned;
  }
  recent_.clear();
  Facts& facts = frame().facts;
  for (const Summary& summary : root_.summaries[context]) {
    if (summary.version != version_ || summary.before != facts ||
        !std::ranges::equal(summary.parameters, parameters, &Value::same_as))
      continue;
    facts = summary.after;
    return summary.result;
  }
  Summary summary{version_, parameters, facts};
  summary.result = interpret(context, std::move(parameters), facts);
  summary.after = facts;
  recent_.clear();
  std::vector<Summary>& known = root_.summaries[context];
  std::erase_if(known, [&](const Summary& each) { return each.version != version_; });
  return known.emplace_back(std::move(summary)).result;
}

Value Analysis::returns(Value value) {
  consult(value);
  // The frames are an entry's caller, and the entry.
  if (frames_.size() == 2 && frames_[0].context < 0) {
    reach("<the result>", {value});
    if (root_.is_route) responds(value);
  }
  origins_.record_step(value, frame().line, "returned");
  const bool has_grown = widen(frame().returned, value);
  frame().has_grown |= has_grown && frame().is_recursive;
  return value;
}

Value Analysis::call_external(const Call& call) {
  const std::vector<const Rule*> known = rules_.about(call.name);
  spend(call_work);
  reach(call, known);
  if (!rules_.harmless_call.finds(call.name)) {
    consult(call.receiver);
    for (const Argument& argument : call.arguments) consult(argument.value);
  } else {
    for (const Argument& argument : call.arguments) {
      for (const Taint& taint : argument.value.taints)
        root_.shown.insert(origins_[taint.origin].root);
    }
  }
  const auto modelled = std::ranges::find(known, Rule::Role::Model, &Rule::role);
  std::optional<Value> result =
      modelled == known.end() ? std::nullopt : model((*modelled)->model, call);
  if (!result) result = pass_through(call, known);
  for (const Rule* rule : known) {
    if (rule->role != Rule::Role::Bounded || !rule->applies_to(spelling(call))) continue;
    for (const int each : result->objects) objects_[each].is_bounded = true;
  }
  take_step(call, known, *result);
  check(call, known, *result);
  return *result;
}

void Analysis::take_step(const Call& call, std::span<const Rule* const> known, Value& value) {
  for (const Rule* rule : known) {
    if (value.taints.empty() || rule->role != Rule::Role::Step || !rule->applies_to(spelling(call)))
      continue;
    for (Taint& taint : value.taints) {
      if (!rule->admits(taint.marks)) continue;
      taint.restrict(rule->clears, rule->alphabet);
      taint.marks |= rule->marks;
    }
  }
}

/// What is not modelled gives back all of its inputs' taint.
Value Analysis::pass_through(const Call& call, std::span<const Rule* const> known) {
  Rule step;
  for (const Rule* rule : known) {
    if (rule->role != Rule::Role::Step || !rule->applies_to(spelling(call))) continue;
    step.clears |= rule->clears;
    step.is_faithful |= rule->is_faithful;
    step.restores |= rule->restores;
    if (!rule->becomes.empty()) step.becomes = rule->becomes;
    if (!rule->arguments.empty()) step.arguments = rule->arguments;
    if (!rule->keywords.empty()) step.keywords = rule->keywords;
  }
  Value inputs = call.at(Call::by_keyword, step.keywords);
  for (const int position : step.arguments) inputs.join(call.at(position));
  if (step.arguments.empty()) {
    inputs = call.receiver;
    const bool is_path = call.arguments.size() > 1 &&
                         (call.name.ends_with("path.join") || call.name.ends_with("Path"));
    for (const Argument& argument : call.arguments) {
      inputs.join(!is_path ? argument.value
                  : &argument == call.arguments.data()
                      ? as_base(argument.value, call.arguments.back().value)
                      : after("<a part of a path>", argument.value));
    }
  }
  Value result = external((step.becomes.empty() ? call.name : step.becomes) + "()");
  const Value wrapper = allocate(Type::Opaque);
  result.objects = wrapper.objects;
  result.is_unknown = true;
  if (step.is_faithful) result.texts = inputs.texts;
  if (!step.is_faithful && step.clears == 0) {
    disorder(call.receiver);
    call_back(call, wrapper, inputs);
  }
  const std::string method = call.name.substr(call.name.rfind('.') + 1);
  for (const Taint& taint : taints_in(inputs).taints) {
    result.add(step.is_faithful
                   ? taint
                   : origins_.part(taint, text("{}({})", method, spelling(call)), step.restores));
  }
  return result;
}

/// It may call the functions that it is given on its other arguments, or hand them back.
void Analysis::call_back(const Call& call, const Value& result, Value& inputs) {
  for (const Argument& argument : call.arguments) {
    Value given = argument.value;
    given.join(items_of(argument.value));
    Value callable;
    for (const int each : given.objects) {
      const Type type = objects_[each].type;
      if (type == Type::Function) callable.join(Value::object(each));
    }
    for (const std::string& name : given.names) {
      const std::vector<const Rule*> known = rules_.about(name);
      const auto acts = [](const Rule* rule) {
        return rule->role == Rule::Role::Sink || rule->role == Rule::Role::Step;
      };
      if (!given.is_unknown && std::ranges::any_of(known, acts))
        callable.join(Value::external(name));
    }
    if (callable.names.empty() && callable.objects.empty()) continue;
    callable.receiver = given.receiver;
    append(result, callable);
    Value data = Value::unknown();
    std::vector<Argument> others;
    for (const Argument& other : call.arguments) {
      if (&other != &argument) data.join(taints_in(other.value));
      if (&other != &argument && !is_positional(other)) others.push_back(other);
    }
    data.join(taints_in(call.receiver));
    others.insert(others.begin(), {"*", data});
    const Facts before = frame().facts;
    const std::set<int> called = root_.called;
    inputs.join(this->call(callable, others));
    frame().facts = before;
    // Who calls it in the end is not known, so a named function stays an entry.
    std::erase_if(root_.called, [&](int each) {
      return !called.contains(each) && functions_[objects_[each].function].name != "<lambda>";
    });
  }
}

}  // namespace pavo::reward
