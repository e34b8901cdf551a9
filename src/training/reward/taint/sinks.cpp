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
  if (rule.is_excused_later) {
    root_.doubts.try_emplace({line, rule.cwe}, rule.guards, std::move(weakness));
  } else {
    found_[{line, rule.cwe}] = std::move(weakness);
  }
}

/// What decides the program that a command runs without a shell, unless it starts one itself.
Value Analysis::program_of(const Value& command) {
  if (!has(command, Object::Type::Sequence) && !command.texts.empty()) return command;
  const Value first = item(command, Value::literal("0"));
  const auto is_interpreter = [&](const std::string& each) {
    return rules_.interpreter.finds(each);
  };
  const bool interprets = std::ranges::any_of(first.texts, is_interpreter) ||
                          std::ranges::any_of(first.names, is_interpreter);
  const auto is_flag = [&](const std::string& each) { return rules_.script_flag.finds(each); };
  if (interprets && std::ranges::any_of(items_of(command).texts, is_flag)) {
    // The words after the script of `sh -c` are only its arguments.
    const Value flag = item(command, Value::literal("1"));
    const bool is_plain = flag.constant() != nullptr && *flag.constant() == "-c";
    reach("<a shell>", {is_plain ? item(command, Value::literal("2")) : command});
  }
  return first;
}

/// What a route returns: a body, or a tuple of that, a status and headers.
void Analysis::responds(const Value& value) {
  const bool is_tuple = has(value, Object::Type::Sequence) && value.taints.empty();
  Value body = is_tuple ? item(value, Value::literal("0")) : value;
  const ssa::Function& route = functions_[contexts_[frame().context].function];
  const auto is_json = [&](const Taint& each) {
    return rules_.json_value.finds(origins_[each.origin].key);
  };
  std::vector<Value> operands = {body};
  if ((answers_in_json_ && join(route.decorators, "").find("HTML") == std::string::npos) ||
      (body.texts.empty() && std::ranges::all_of(body.taints, is_json))) {
    operands.push_back(Value::text("application/json"));
  }
  for (const char* place : {"1", "2"}) {
    if (is_tuple) operands.push_back(item(value, Value::literal(place)));
  }
  reach("<the response>", std::move(operands));
}

/// Gives the rules the name of each field that the data has, other than a message made on the spot.
void Analysis::discloses(const Value& value) {
  std::set<int> seen;
  for (std::vector<const Value*> pending = {&value}; !pending.empty();) {
    const Value& next = *pending.back();
    pending.pop_back();
    for (const int each : next.objects) {
      const Object& object = objects_[each];
      const bool is_mapping = object.type == Object::Type::Dictionary;
      if ((!is_mapping && object.type != Object::Type::Sequence) || !seen.insert(each).second)
        continue;
      pending.push_back(&object.rest);
      for (const auto& [key, field] : object.fields) {
        if (object.removed.contains(key)) continue;
        spend(1);
        pending.push_back(&field);
        if (is_mapping && (value.is_shared || field.texts.empty()))
          reach("<a field of the response>", {Value::text(key)});
      }
    }
  }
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
    if (rule->part == Rule::Part::Keys) given = element(given);
    if (rule->part == Rule::Part::Text) given.objects.clear();
    if (rule->part == Rule::Part::Fields) discloses(given);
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
  root_.uses_state = root_.changes_state = true;
  reach("<shared state>");
  // What a recursive function fills is the table of a search.
  const ssa::Function& function = functions_[contexts_[frame().context].function];
  const auto is_itself = [&](const ssa::Instruction& each) {
    return each.op == ssa::Op::Load && each.text == function.name;
  };
  const auto is_bounded = [&](int each) { return objects_[each].is_bounded; };
  if (!container.is_global || std::ranges::all_of(container.objects, is_bounded)) return;
  spend(function.code.size() / 64);
  if (function.is_route || std::ranges::none_of(function.code, is_itself))
    reach("<a global container>", {added});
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
  const auto is_plain = [&](const Taint& each) {
    return rules_.plain_mapping.finds(origins_[origins_[each.origin].root].key);
  };
  const bool exists =
      (record.is_shared && !record.is_global) || has(record, Object::Type::Instance) ||
      !std::ranges::all_of(given.taints, is_plain) ||
      std::ranges::any_of(record.names,
                          [](const std::string& each) { return each.ends_with("__dict__"); });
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
