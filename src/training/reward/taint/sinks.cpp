// Where taint does harm.
#include <algorithm>
#include <functional>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {

void Analysis::report(const Rule& rule, int line, const std::string& sink, const Taint* taint) {
  if (found_.contains({line, rule.cwe})) return;
  Weakness weakness{rule.cwe, line, rule.message};
  if (taint != nullptr) weakness.path = origins_.path(*taint);
  weakness.path.push_back({line, sink});
  found_[{line, rule.cwe}] = std::move(weakness);
}

/// What decides the program that a command runs without a shell, unless it starts one itself.
Value Analysis::program_of(const Value& command) {
  if (!has(command, Object::Type::Sequence) && !command.texts.empty()) return command;
  const Value first = item(command, Value::literal("0"));
  const Value all = items_of(command);
  const auto is_interpreter = [&](const std::string& each) {
    return rules_.interpreter.finds(each);
  };
  const bool interprets = std::ranges::any_of(first.texts, is_interpreter) ||
                          std::ranges::any_of(first.names, is_interpreter);
  if (interprets && std::ranges::count(all.texts, "-c") > 0) reach("<a shell>", {command});
  return first;
}

void Analysis::reach(const Call& call, std::span<const Rule* const> known) {
  for (const Rule* rule : known) {
    if (rule->role != Rule::Role::Sink || (frame().facts.guards & rule->guards) != 0) continue;
    const auto applies = [&] {
      return (!rule->matches && !rule->unless) || rule->applies_to(spelling(call));
    };
    const auto sink = [&] {
      const std::string& name = call.name;
      if (name.starts_with('<')) return "reaches " + name.substr(1, name.size() - 2);
      return text("reaches `{}`", name.substr(name.starts_with('?') ? 1 : 0));
    };
    if (rule->arguments.empty() && rule->keywords.empty()) {
      if (rule->admits(root_.marks) && applies()) report(*rule, frame().line, sink(), nullptr);
      continue;
    }
    Value given = call.at(Call::by_keyword, rule->keywords);
    for (const int position : rule->arguments) given.join(call.at(position));
    if (given.taints.empty() && given.objects.empty()) continue;
    if (rule->part == Rule::Part::Program) given = program_of(given);
    for (const Taint& taint : taints_in(given).taints) {
      if ((taint.dangers & rule->dangers) == 0 || !rule->admits(taint.marks)) continue;
      if (applies()) report(*rule, frame().line, sink(), &taint);
      break;
    }
  }
}

void Analysis::reach(const std::string& event, std::vector<Value> operands) {
  Call call{event};
  for (Value& operand : operands) call.arguments.push_back({"", std::move(operand)});
  reach(call, rules_.about(event));
}

void Analysis::changes(const Value& container, const Value& key, const Value& added) {
  consult(key);
  if (!container.is_shared) return;
  root_.uses_state = true;
  reach("<shared state>");
  if (container.is_global) reach("<a global container>", {added});
}

/// Of `record[key] = value`, or with no value of `record.update(mapping)`.
void Analysis::assigns(const Value& record, const Value& key, const Value& value) {
  if (key.constant() != nullptr) return reach("<a setting>", {key, value});
  const auto is_given = [&](const Taint& taint) {
    for (int at = taint.origin; at >= 0; at = origins_[at].parent) {
      if (origins_[at].key.ends_with(')')) return false;
    }
    return true;
  };
  Value given = record;
  std::erase_if(given.taints, std::not_fn(is_given));
  const bool exists = (record.is_shared && !record.is_global) ||
                      has(record, Object::Type::Instance) || !given.taints.empty() ||
                      std::ranges::any_of(record.names, [](const std::string& each) {
                        return each.ends_with("__dict__");
                      });
  // The keys must come with their values, from something other than the record.
  const auto shares_source = [&](const Value& other, const Taint& taint) {
    return std::ranges::any_of(other.taints, [&](const Taint& each) {
      return origins_[each.origin].root == origins_[taint.origin].root;
    });
  };
  const auto is_iterated = [&](const Taint& taint) {
    const Origins::Origin& origin = origins_[taint.origin];
    return origin.key.starts_with("each@") ||
           (origin.key == "0" && origins_[origin.parent].key.starts_with("each@"));
  };
  Value keys = key;
  const bool is_update = value.when_true.is_unreachable && value.when_false.is_unreachable;
  std::erase_if(keys.taints, [&](const Taint& each) {
    return !is_iterated(each) || shares_source(given, each) ||
           !(is_update || shares_source(value, each));
  });
  if (exists) reach("<the keys of a record>", {keys});
}

}  // namespace pavo::reward
