// Chooses the functions whose parameters are untrusted, and runs them.
#include <algorithm>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

constexpr int most_rounds = 20;

bool is_route(const ssa::Function& function) {
  return std::ranges::any_of(function.decorators,
                             [](const auto& each) { return rules().route.finds(each); });
}

bool is_private(const ssa::Function& function) {
  return function.is_nested || function.name == "<lambda>" ||
         (function.name.starts_with('_') && !function.name.ends_with("__"));
}

}  // namespace

std::vector<Weakness> find_weaknesses(const syntax::Block& body,
                                      const std::vector<std::string>& entries) {
  return Analysis(ssa::convert(body), entries).run();
}

Analysis::Analysis(std::vector<ssa::Function> functions, const std::vector<std::string>& entries)
    : functions_(std::move(functions)), entries_(entries.begin(), entries.end()) {
  objects_.push_back({.type = Object::Type::Function, .scope = -1});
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

/// Callers come first, since what they call is then a helper.
std::optional<int> Analysis::next_entry() {
  std::vector<int> waiting;
  for (const int closure : closures_) {
    if (!covered_.contains(closure)) waiting.push_back(closure);
  }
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

void Analysis::run_entry(int closure) {
  const ssa::Function& function = functions_[objects_[closure].function];
  root_ = {.is_route = is_route(function)};
  frames_.push_back({.context = -closure, .line = function.line});
  Facts facts;
  for (const std::string& decorator : function.decorators) {
    for (const Rule& rule : rules_.decorators) {
      if (rule.applies_to(decorator)) facts.guards |= rule.guards;
    }
  }
  const bool is_static = std::ranges::count(function.decorators, "staticmethod") > 0;
  std::vector<Value> parameters;
  for (const syntax::Parameter& parameter : function.parameters) {
    ++frame().position;
    const std::vector<int> owners = objects_[closure].parents.objects;
    if (parameters.empty() && !owners.empty() && !is_static) {
      instance_of(owners[0]);
      parameters.push_back(objects_[owners[0]].rest);
      continue;
    }
    const bool is_number =
        parameter.annotation && rules_.number_type.finds(parameter.annotation->text);
    Value& value = parameters.emplace_back(
        untrusted(parameter.name, text("parameter `{}` of `{}`", parameter.name, function.name),
                  is_number ? rules_.number_mark : 0));
    // A web framework converts these, though Python itself does not look at annotations.
    const auto converts = [&](const std::string& decorator) {
      return decorator.find(text("<int:{}>", parameter.name)) != std::string::npos ||
             (is_number && decorator.find(text("<{}>", parameter.name)) == std::string::npos);
    };
    if (root_.is_route && std::ranges::any_of(function.decorators, converts)) {
      value.taints[0].restrict(rules_.text_dangers, ~Alphabet());
    }
    if (parameter.default_value) value.join(objects_[closure].fields[parameter.name]);
  }
  root_.guards = facts.guards;
  run_root(closure, parameters, facts);
  frame().facts.guards = root_.guards;
  for (const std::string& decorator : function.decorators)
    reach("<a route>", {Value::text(decorator)});
  for (const Value& parameter : parameters) {
    if (parameter.taints.empty()) continue;
    const Taint& taint = parameter.taints.back();
    if (root_.consulted.contains(taint.origin)) continue;
    for (const Rule& rule : rules_.credentials) {
      if (rule.applies_to(origins_[taint.origin].key) && (root_.uses_state || !rule.needs_state)) {
        report(rule, function.line, "it is never checked", &taint);
      }
    }
  }
  frames_.pop_back();
}

void Analysis::run_root(int closure, std::vector<Value> parameters, Facts facts) {
  interpret(context_for(closure, "entry"), std::move(parameters), facts);
  covered_.insert(closure);
  for (const int callee : root_.called) {
    const ssa::Function& function = functions_[objects_[callee].function];
    if (is_route(function) || (entries_.contains(function.name) && !function.is_nested)) continue;
    if (root_.has_input || is_private(function)) covered_.insert(callee);
  }
}

Value Analysis::untrusted(const std::string& name, const std::string& description, Marks marks) {
  Value value = allocate(Object::Type::Opaque);
  value.is_unknown = true;
  // An attribute such as `request.args` is the same source wherever it is read.
  const bool is_attribute = name.find('.') != std::string::npos && !name.ends_with(')');
  Taint taint = origins_.source(name, is_attribute ? "" : place(), frame().line, description);
  taint.marks |= marks;
  value.add(taint);
  origins_.learn(value.when_false, value, rules_.text_dangers);
  root_.has_input = true;
  root_.marks |= taint.marks;
  return value;
}

}  // namespace pavo::reward
