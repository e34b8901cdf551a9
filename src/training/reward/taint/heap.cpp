// Objects: their items, elements and attributes.
#include <algorithm>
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

void Analysis::disorder(const Value& container) {
  for (const int each : container.objects) {
    if (objects_[each].type != Type::Sequence || !std::exchange(objects_[each].is_ordered, false))
      continue;
    ++growth_;
    ++version_;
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
  origins_.learn(result.when_false, result, rules_.text_dangers);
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
        (is_sequence && (!object.is_ordered || field == object.fields.end()))) {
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

Value Analysis::external(const std::string& written) {
  std::string name = rules_.canonical(written);
  if (std::ranges::count(name, '.') > most_dots || name.ends_with("()()()")) {
    name = "?" + (name.ends_with(')') ? "" : name.substr(name.rfind('.')));
  }
  if (const auto known = rules_.constants.find(name); known != rules_.constants.end()) {
    return Value::text(known->second);
  }
  Value result = Value::external(name);
  for (const Rule* rule : rules_.about(name)) {
    if (rule->role != Rule::Role::Source) continue;
    result = untrusted(name, text("read from `{}`", name), rule->marks);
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

Value Analysis::attribute(const Value& object, const std::string& name) {
  Value result;
  bool is_foreign = object.names.empty() && (object.objects.empty() || !object.texts.empty());
  for (const int each : object.objects) {
    if (find_member(each, name, result) && objects_[each].type != Type::Opaque) continue;
    is_foreign = is_foreign || object.names.empty();
    const Type type = objects_[each].type;
    if (type == Type::Instance || type == Type::Opaque)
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
    const Facts when_false = part.when_false;
    result.join(part);
    if (result.objects.empty()) result.when_false = when_false;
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
