// Objects: their items, elements and attributes.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

using Type = Object::Type;

constexpr int most_dots = 6;
constexpr size_t most_names = 6;
constexpr size_t most_taints = 16;
constexpr int deepest_inheritance = 20;

}  // namespace

Value Analysis::allocate(Type type, const std::string& label) {
  const auto [entry, is_new] = object_numbers_.try_emplace(
      text("{}{}{}", static_cast<int>(type), place(), label), objects_.size());
  if (is_new) objects_.push_back({type});
  return Value::object(entry->second);
}

Value Analysis::sequence_of(std::span<const Value> items, size_t ordered,
                            const std::string& label) {
  Value result = allocate(Type::Sequence, label);
  Object& object = objects_[result.objects[0]];
  for (size_t i = 0; i < items.size(); ++i) {
    grow(i < ordered ? object.fields[std::to_string(i)] : object.rest, items[i]);
  }
  return result;
}

bool Analysis::has(const Value& value, Type type) const {
  return std::ranges::any_of(value.objects, [&](int each) { return objects_[each].type == type; });
}

bool Analysis::is_table(const Value& value) const {
  if (value.is_constant_text()) return !value.texts[0].empty();
  if (value.objects.size() != 1 || value.is_unknown || !value.taints.empty()) return false;
  const Object& object = objects_[value.objects[0]];
  return !object.fields.empty() && !object.is_shrunk;
}

bool Analysis::widen(Value& cell, const Value& value) {
  Value before = cell;
  cell.join(value.stored());
  origins_.collapse(cell);
  spend(cell);
  if (cell.names.size() > most_names || std::ranges::binary_search(cell.names, "?")) {
    cell.is_unknown = true;
    std::erase_if(cell.names, [&](const std::string& name) {
      return name.ends_with(')') ? !rules_.is_followed(name)
                                 : name.starts_with('?') && rules_.about(name).empty();
    });
    cell.join(Value::external("?"));
  }
  return before.join(cell);
}

void Analysis::grow(Value& cell, const Value& value) {
  if (!widen(cell, value)) return;
  ++growth_;
  ++version_;
}

Value Analysis::latest(const Value& container, const std::string& field, Value any) {
  const auto found = recent_.find({container.objects, field});
  if (container.objects.empty() || found == recent_.end()) return any;
  // Objects and names come from `any`, which also knows of methods and properties.
  any.taints = found->second.taints;
  origins_.apply(frame().facts, any);
  return any.stored();
}

void Analysis::forget(const Value& container, const std::string* field) {
  spend(recent_.size() / 8);
  std::erase_if(recent_, [&](const auto& entry) {
    const auto& [objects, own] = entry.first;
    return (field == nullptr || own.ends_with(*field)) &&
           std::ranges::find_first_of(objects, container.objects) != objects.end();
  });
}

void Analysis::disorder(const Value& container, size_t from) {
  for (const int each : container.objects) {
    if (objects_[each].type != Type::Sequence || objects_[each].settled <= from) continue;
    objects_[each].settled = from;
    ++growth_;
    ++version_;
  }
}

void Analysis::remove(const Value& container, const Value& key) {
  changes(container, key, {});
  disorder(container);
  for (const int each : container.objects) {
    objects_[each].is_shrunk = true;
    objects_[each].removed.insert(key.texts.begin(), key.texts.end());
  }
}

Value Analysis::loaded(Value value, const Value& container) {
  origins_.apply(frame().facts, value);
  spend(value);
  value.is_global = false;
  value.is_shared = value.is_shared || container.is_shared;
  root_.uses_state = root_.uses_state || container.is_shared;
  return value;
}

Value Analysis::part_of(const Value& whole, const std::string& key) {
  spend(whole);
  Value result = Value::unknown();
  for (const Taint& taint : whole.taints) result.add(origins_.part(taint, key));
  for (const Taint& taint : result.taints) root_.marks |= taint.marks;
  const bool is_good = !result.taints.empty() && origins_[result.taints[0].origin].is_good;
  origins_.learn(is_good ? result.when_true : result.when_false, result, rules_.text_dangers);
  return result;
}

Value Analysis::taints_in(const Value& value) {
  Value result = Value::unknown();
  std::vector<const Value*> pending = {&value};
  std::set<int> seen;
  while (!pending.empty()) {
    const Value& next = *pending.back();
    pending.pop_back();
    spend(next);
    for (const Taint& taint : next.taints) result.add(taint);
    for (const int each : next.objects) {
      const Object& object = objects_[each];
      if (object.type == Type::Class || object.type == Type::Function || !seen.insert(each).second)
        continue;
      pending.insert(pending.end(), {&object.rest, &object.keys});
      for (const auto& [key, field] : object.fields) pending.push_back(&field);
    }
  }
  origins_.apply(frame().facts, result);
  if (result.taints.size() > most_taints) origins_.collapse(result);
  return result;
}

Value Analysis::items_of(const Value& container) {
  Value result;
  for (const int each : container.objects) {
    const Object& object = objects_[each];
    if (object.type == Type::Class || object.type == Type::Function) continue;
    spend(1 + object.fields.size());
    result.join(object.rest);
    for (const auto& [key, field] : object.fields) result.join(field);
  }
  return loaded(std::move(result), container);
}

Value Analysis::element(const Value& iterable) {
  Value result;
  for (const int each : iterable.objects) {
    const Object& object = objects_[each];
    result.join(object.type == Type::Dictionary ? object.keys : items_of(Value::object(each)));
  }
  if (iterable.is_constant_text()) {
    for (const std::string& each : iterable.texts) {
      for (const char character : each) result.join(Value::text({character}));
    }
  } else if (iterable.is_unknown || iterable.objects.empty() || !iterable.taints.empty()) {
    result.join(part_of(iterable, "each" + place()));
  }
  return loaded(std::move(result), iterable);
}

Value Analysis::item(const Value& container, const Value& key) {
  consult(key);
  const std::string* constant = key.constant();
  Value result;
  for (const int each : container.objects) {
    const Object& object = objects_[each];
    const auto field = constant != nullptr ? object.fields.find(*constant) : object.fields.end();
    const bool is_sequence = object.type == Type::Sequence;
    if (constant == nullptr || object.type == Type::Instance ||
        (is_sequence && (field == object.fields.end() ||
                         std::strtoul(constant->c_str(), nullptr, 10) >= object.settled))) {
      result.join(items_of(Value::object(each)));
      continue;
    }
    if (field != object.fields.end()) result.join(field->second);
    if (!is_sequence) result.join(object.rest);
  }
  if (container.is_unknown || container.objects.empty() || !container.taints.empty()) {
    // Two reads with the same unknown key may be taken for one if the key is the same data.
    const bool is_named = key.taints.size() == 1 && key.texts.empty();
    result.join(part_of(container, constant != nullptr ? *constant
                                   : is_named          ? text("[{}]", key.taints[0].origin)
                                                       : place()));
  }
  for (const std::string& name : container.names) {
    if (rules_.namespace_name.finds(name)) result.join(reflect(Value::external(name), key));
  }
  return loaded(std::move(result), container);
}

void Analysis::note_use(const std::string& name) {
  const auto known = rules_.calls.find(name);
  if (known == rules_.calls.end()) return;
  for (const Rule& rule : known->second) {
    if (rule.role == Rule::Role::Ambient) root_.marks |= rule.marks;
  }
}

Value Analysis::external(const std::string& written) {
  std::string name = rules_.canonical(written);
  if (std::ranges::count(name, '.') > most_dots || name.ends_with("()()()")) {
    name = "?" + (name.ends_with(')') ? "" : name.substr(name.rfind('.')));
  }
  if (const auto known = rules_.constants.find(name); known != rules_.constants.end()) {
    return Value::text(known->second);
  }
  note_use(name);
  Value result = Value::external(name);
  for (const Rule* rule : rules_.about(name)) {
    if (rule->role != Rule::Role::Source) continue;
    result = untrusted(name, text("read from `{}`", name), rule->marks);
    result.taints[0].restrict(rule->clears, ~Alphabet());
    result.names = {name};
  }
  if (const auto patch = patched_.find(name); patch != patched_.end()) result.join(patch->second);
  if (constexpr std::string_view globals = "globals()."; name.starts_with(globals)) {
    result = external(name.substr(globals.size()));
    result.join(variables_[{0, name.substr(globals.size())}]);
  }
  return result;
}

bool Analysis::find_member(int object, const std::string& name, Value& found, int depth) {
  const Object& own = objects_[object];
  const auto field = own.fields.find("." + name);
  bool is_found = field != own.fields.end();
  if (is_found) found.join(field->second);
  if (own.type == Type::Function || (is_found && own.type == Type::Class) ||
      depth > deepest_inheritance) {
    return is_found;
  }
  spend(1);
  for (const int parent : own.parents.objects)
    is_found |= find_member(parent, name, found, depth + 1);
  for (const std::string& base : own.parents.names) found.join(external(base + "()." + name));
  return is_found;
}

Value Analysis::inherited(const std::string& name) {
  Value result;
  for (const int type : objects_[contexts_[frame().context].closure].parents.objects) {
    const Value bases = objects_[type].parents;
    for (const int base : bases.objects) find_member(base, name, result);
    for (const std::string& base : bases.names) result.join(external(base + "()." + name));
  }
  if (result.objects.empty() && result.names.empty()) result = external("?." + name);
  if (!frame().parameters.empty())
    result.receiver = std::make_shared<const Value>(frame().parameters[0].stored());
  return result;
}

Value Analysis::attribute(const Value& object, const std::string& name) {
  Value result;
  bool is_foreign = object.names.empty() && (object.objects.empty() || !object.texts.empty());
  for (const int each : object.objects) {
    Value member;
    const bool is_found = find_member(each, name, member);
    result.join(member);
    if (is_found && objects_[each].type != Type::Opaque) continue;
    // A base class from elsewhere has given it a name.
    is_foreign = is_foreign || (object.names.empty() && (is_found || member.names.empty()));
    const Type type = objects_[each].type;
    // What is written to a file is no part of its name.
    if (type == Type::Instance || (type == Type::Opaque && name != "name"))
      result.join(part_of(taints_in(objects_[each].rest), name));
    if (Value hook; find_member(each, "__getattr__", hook))
      result.join(part_of(taints_in(Value::object(each)), name));
    if (name == "__dict__" || name == "__call__") result.join(Value::object(each));
  }
  for (const std::string& each : object.names) result.join(external(rules_.member(each, name)));
  if (is_foreign || (object.is_unknown && object.names.empty())) result.join(external("?." + name));
  if (!object.taints.empty()) {
    // The parts decide what its truth establishes.
    Value part = part_of(object, name);
    if (converted_.contains(name) && origins_[object.taints[0].origin].key.ends_with("_args()")) {
      for (Taint& taint : part.taints) taint.restrict(rules_.text_dangers, ~Alphabet());
    }
    result.join(part);
    if (result.objects.empty()) {
      result.when_true = part.when_true;
      result.when_false = part.when_false;
    }
  }
  Value receiver = object.stored();
  receiver.receiver = nullptr;
  if (result.receiver != nullptr) receiver.join(*result.receiver);
  result.receiver = std::make_shared<const Value>(std::move(receiver));
  for (const int each : std::vector(result.objects)) {
    if (objects_[each].type != Type::Function) continue;
    const std::vector<std::string>& decorators = functions_[objects_[each].function].decorators;
    const auto is_property = [](const std::string& word) { return word.ends_with("property"); };
    if (std::ranges::any_of(decorators, is_property))
      result.join(call_function(each, {{"", object}}));
  }
  return loaded(std::move(result), object);
}

void Analysis::set_item(const Value& container, const Value& key, const Value& value) {
  consult(value);
  const std::string* constant = key.constant();
  forget(container, constant);
  for (const int each : container.objects) {
    Object& object = objects_[each];
    const bool is_sequence = object.type == Type::Sequence;
    const bool is_placed =
        constant != nullptr && (!is_sequence || object.fields.contains(*constant));
    grow(is_placed ? object.fields[*constant] : object.rest, value);
    if (!is_sequence) grow(object.keys, key);
    if (!is_placed) disorder(Value::object(each));
  }
}

void Analysis::set_attribute(const Value& object, const std::string& name, const Value& value) {
  consult(value);
  forget(object, &name);
  changes(object, {}, {});
  reach("<a setting>", {Value::text(name), value});
  for (const int each : object.objects) {
    grow(objects_[each].fields["." + name], value);
    for (const int member : value.objects) {
      const bool is_method =
          objects_[each].type == Type::Class && objects_[member].type == Type::Function;
      if (is_method) grow(objects_[member].parents, Value::object(each));
    }
  }
  if (!object.objects.empty()) return;
  for (const std::string& each : object.names) {
    if (!each.starts_with('?')) grow(patched_[rules_.canonical(each + "." + name)], value);
  }
}

void Analysis::append(const Value& container, const Value& value) {
  forget(container, nullptr);
  for (const int each : container.objects) grow(objects_[each].rest, value);
}

void Analysis::spread(const Value& container, const Value& mapping) {
  Value others = mapping;
  others.objects.clear();
  for (const int each : mapping.objects) {
    const Object source = objects_[each];
    if (source.type != Type::Dictionary) {
      others.join(taints_in(Value::object(each)));
      continue;
    }
    for (const auto& [key, field] : source.fields) set_item(container, Value::text(key), field);
    for (const int target : container.objects) grow(objects_[target].keys, source.keys);
    append(container, source.rest);
  }
  if (others.is_unknown) set_item(container, element(others), part_of(others, "values()"));
}

}  // namespace pavo::reward
