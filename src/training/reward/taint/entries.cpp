// Chooses the functions whose parameters are untrusted, and runs them.
#include <algorithm>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

constexpr int most_rounds = 20;

bool is_private(const ssa::Function& function) {
  return function.is_nested || function.name == "<lambda>" ||
         (function.name.starts_with('_') && !function.name.ends_with("__"));
}

Guards guards_of(const std::string& decorator) {
  Guards guards = 0;
  for (const Rule& rule : rules().decorators) {
    if (rule.applies_to(decorator)) guards |= rule.guards;
  }
  return guards;
}

}  // namespace

std::vector<Weakness> find_weaknesses(const syntax::Block& body,
                                      const std::vector<std::string>& entries) {
  return Analysis(ssa::convert(body), entries).run();
}

Analysis::Analysis(std::vector<ssa::Function> functions, const std::vector<std::string>& entries)
    : functions_(std::move(functions)), entries_(entries.begin(), entries.end()) {
  objects_.push_back({.type = Object::Type::Function, .scope = -1});
  for (ssa::Function& function : functions_) {
    for (const std::string& each : function.decorators) {
      decorators_.insert(each.substr(0, each.find('(')));
      function.is_route = function.is_route || rules_.route.finds(each);
    }
  }
  answers_in_json_ = std::ranges::any_of(functions_[0].code, [&](const ssa::Instruction& each) {
    return each.op == ssa::Op::External && rules_.json_framework.finds(each.text);
  });
}

std::vector<Weakness> Analysis::run() {
  // One function may store what another, which ran before it, reads.
  for (int round = 0;; ++round) {
    if (round == most_rounds) throw ssa::TooComplex("its shared state does not settle");
    const size_t before = growth_;
    covered_.clear();
    root_ = {};
    run_root(0, {}, {});
    while (const std::optional<int> closure = next_entry()) run_entry(*closure);
    if (growth_ == before) break;
  }
  std::vector<Weakness> all;
  for (auto& [place, weakness] : found_) all.push_back(std::move(weakness));
  return all;
}

/// Callers come first, since what they call is then a helper. So does what may guard a route.
std::optional<int> Analysis::next_entry() {
  std::vector<int> waiting;
  for (const int closure : closures_) {
    if (!covered_.contains(closure)) waiting.push_back(closure);
  }
  std::ranges::stable_partition(
      waiting, [&](int each) { return !functions_[objects_[each].function].is_route; });
  for (const int closure : waiting) {
    const std::string& name = functions_[objects_[closure].function].name;
    const auto calls = [&](int other) {
      return other != closure && functions_[objects_[other].function].mentions.contains(name);
    };
    spend(1 + waiting.size() / 16);
    if (std::ranges::none_of(waiting, calls)) return closure;
  }
  return waiting.empty() ? std::nullopt : std::optional(waiting[0]);
}

/// The `self` of a method that is an entry. Its caller has filled a record's fields.
Value Analysis::own_object(int type) {
  Object& instance = objects_[instance_of(type).objects[0]];
  const Object& own = objects_[type];
  if (!own.is_record || own.is_built) return own.rest;
  for (const std::string& name : own.declared)
    grow(instance.fields["." + name], untrusted(name, text("field `{}`", name), 0));
  return own.rest;
}

Value Analysis::parameter_of(int closure, const syntax::Parameter& parameter, Facts& facts) {
  const ssa::Function& function = functions_[objects_[closure].function];
  for (const auto* part : {&parameter.annotation, &parameter.default_value}) {
    if (!root_.is_route || !*part || !rules_.injected.finds(std::string((*part)->source))) continue;
    facts.guards |= guards_of(std::string((*part)->source));
    return Value::unknown();
  }
  const bool is_number =
      parameter.annotation && rules_.number_type.finds(parameter.annotation->text);
  // A web framework converts these, though Python itself does not look at annotations.
  const auto converts = [&](const std::string& decorator) {
    const auto has = [&](const char* kind) {
      return decorator.find(text("<{}{}>", kind, parameter.name)) != std::string::npos;
    };
    return has("int:") || has("float:") || has("uuid:") || (is_number && !has(""));
  };
  const bool is_converted = root_.is_route && std::ranges::any_of(function.decorators, converts);
  Value value =
      untrusted(parameter.name, text("parameter `{}` of `{}`", parameter.name, function.name),
                (is_number || is_converted ? rules_.number_mark : 0) |
                    (root_.is_route ? rules_.client_mark : 0));
  if (is_converted) value.taints[0].restrict(rules_.text_dangers, ~Alphabet());
  if (parameter.default_value) value.join(objects_[closure].fields[parameter.name]);
  return value;
}

void Analysis::run_entry(int closure) {
  const ssa::Function& function = functions_[objects_[closure].function];
  root_ = {.is_route = function.is_route};
  frames_.push_back({.context = -closure, .line = function.line});
  Facts facts{.guards = everywhere_ | wrapped_in_[closure]};
  for (const std::string& decorator : function.decorators) facts.guards |= guards_of(decorator);
  const bool is_static = std::ranges::count(function.decorators, "staticmethod") > 0;
  const std::vector<int> owners = objects_[closure].parents.objects;
  std::vector<Value> parameters;
  for (const syntax::Parameter& parameter : function.parameters) {
    ++frame().position;
    const bool is_self = parameters.empty() && !owners.empty() && !is_static;
    parameters.push_back(is_self ? own_object(owners[0]) : parameter_of(closure, parameter, facts));
  }
  root_.guards = facts.guards;
  run_root(closure, parameters, facts);
  frame().facts.guards = root_.guards;
  for (const std::string& decorator : function.decorators) {
    reach("<a route>", {Value::text(decorator)});
    if (rules_.hook.finds(decorator)) everywhere_ |= root_.guards;
  }
  check_credentials(function, parameters);
  frames_.pop_back();
}

void Analysis::check_credentials(const ssa::Function& function,
                                 const std::vector<Value>& parameters) {
  for (const Value& parameter : parameters) {
    if (parameter.taints.empty()) continue;
    const Taint& taint = parameter.taints.back();
    if (root_.consulted.contains(taint.origin)) continue;
    // A name may be taken only to be printed, beside something from a table.
    const bool needs_it =
        root_.shown.contains(taint.origin) ? root_.changes_state : root_.uses_state;
    for (const Rule& rule : rules_.credentials) {
      if (rule.applies_to(origins_[taint.origin].key) && (needs_it || !rule.needs_state)) {
        report(rule, function.line, "it is never checked", &taint);
      }
    }
  }
}

void Analysis::run_root(int closure, std::vector<Value> parameters, Facts facts) {
  interpret(context_for(closure, "entry"), std::move(parameters), facts);
  covered_.insert(closure);
  if (closure == 0) everywhere_ |= facts.guards & rules_.lasting_guards;
  for (auto& [place, doubt] : root_.doubts) {
    if ((doubt.first & root_.guards) == 0) found_.try_emplace(place, std::move(doubt.second));
  }
  for (const int callee : root_.called) {
    const ssa::Function& function = functions_[objects_[callee].function];
    if (function.is_route || (entries_.contains(function.name) && !function.is_nested)) continue;
    if (root_.has_input || is_private(function) || decorators_.contains(function.name))
      covered_.insert(callee);
  }
}

Value Analysis::untrusted(const std::string& name, const std::string& description, Marks marks) {
  Value value = allocate(Object::Type::Opaque);
  value.is_unknown = true;
  // An attribute such as `request.args` is the same source wherever it is read.
  const bool is_attribute = name.find('.') != std::string::npos && !name.ends_with(')');
  const Taint taint =
      origins_.source(name, is_attribute ? "" : place(), frame().line, description, marks);
  value.add(taint);
  origins_.learn(value.when_false, value, rules_.text_dangers);
  root_.has_input = true;
  root_.marks |= taint.marks;
  return value;
}

}  // namespace pavo::reward
