// The parts of Python and its library that the analysis follows exactly.
#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

using Type = Object::Type;

constexpr const char* translation = "str.maketrans()";

Value restricted(Value value, const Alphabet& alphabet) {
  for (Taint& taint : value.taints) taint.restrict(0, alphabet);
  return value;
}

/// Of a replacement, which may bring any character back if it is not known.
Alphabet characters_of(const Value& text) {
  return text.is_constant_text() ? alphabet_of(join(text.texts, "")) : ~Alphabet();
}

}  // namespace

Value Analysis::reflect(const Value& object, const Value& name) {
  Value result;
  if (name.is_constant_text()) {
    for (const std::string& each : name.texts) result.join(attribute(object, each));
    return result;
  }
  result = taints_in(object);
  for (const std::string& each : object.names) {
    const bool is_module = !object.is_unknown && !each.starts_with('?');
    // A name that has passed a check is taken to be a harmless one.
    if (is_module && (name.is_dangerous() || name.taints.empty())) {
      result.join(Value::external(each + ".<computed>"));
      result.join(part_of(name, "getattr()"));
    }
  }
  return result;
}

std::optional<Value> Analysis::model(Model kind, const Call& call) {
  const Value first = call.at(0);
  switch (kind) {
    case Model::Equal: return equals(first, call.at(1));
    case Model::Truth: return truth_of(first);
    case Model::IsInstance: return is_instance(first, call.at(1));
    case Model::Subset: return contains(first, element(call.receiver), &call.receiver);
    case Model::Superset: return contains(call.receiver, element(first), &first);
    case Model::Exit: frame().facts.is_unreachable = true; return Value::unknown();
    case Model::GetAttribute: {
      Value result = reflect(first, call.at(1));
      result.join(call.at(2));
      return result;
    }
    case Model::SetAttribute: {
      const Value name = call.at(1);
      for (const std::string& each : name.texts) set_attribute(first, each, call.at(2));
      if (!name.is_constant_text()) append(first, call.at(2));
      return Value::literal("None");
    }
    case Model::Globals:
      return call.arguments.empty() ? Value::external("globals()") : attribute(first, "__dict__");
    case Model::Import: {
      if (!first.is_constant_text()) {
        const bool is_checked = !first.taints.empty() && !first.is_dangerous();
        return is_checked ? Value::unknown() : Value::external("?.<computed>");
      }
      Value result;
      for (const std::string& each : first.texts) result.join(external(each));
      return result;
    }
    case Model::Join: {
      if (call.arguments.size() != 1 || call.name.find("path.") != std::string::npos)
        return std::nullopt;
      const Value each = element(first);
      Value result = compose(std::vector{each, call.receiver, each});
      result.is_unknown = true;
      return result;
    }
    case Model::Format: return model_format(call);
    case Model::Replace: return model_replace(call);
    case Model::Translation: {
      if (!has(first, Type::Dictionary)) return std::nullopt;
      Value table = first;
      table.names = {translation};
      return table;
    }
    case Model::Translate: {
      // A table by characters does nothing until it has been made one by code points.
      const bool is_made = std::ranges::count(first.names, translation) > 0;
      Value result = part_of(call.receiver, "translate" + place());
      if (is_made) result = restricted(result, ~replaced_by(first));
      result.join(taints_in(first));
      return result;
    }
    case Model::Visit: return model_visit(call);
    case Model::Option: model_option(call); return Value::unknown();
    case Model::PatternCompile:
    case Model::PatternFind:
    case Model::PatternMatch:
    case Model::PatternReplace: return model_pattern(kind, call);
    default: return model_collection(kind, call);
  }
}

Value Analysis::model_format(const Call& call) {
  Value values;
  for (const Argument& argument : call.arguments) values.join(argument.value);
  const bool exposes = std::ranges::any_of(values.objects, [&](int each) {
    Value filter;
    return objects_[each].type == Type::Instance && !find_member(each, "__getattr__", filter) &&
           !find_member(each, "__getattribute__", filter);
  });
  if (exposes) reach("<the format of an object>", {call.receiver});
  if (!call.name.ends_with(".format")) return format(call.receiver, values);
  const std::optional<Value> filled = fill(call.receiver, '{', [&](const std::string& key) {
    const bool is_position = std::isdigit(static_cast<unsigned char>(key[0])) != 0;
    return is_position ? call.at(std::atoi(key.substr(0, 4).c_str()))
                       : call.at(Call::by_keyword, {&key, 1});
  });
  return filled ? *filled : format(call.receiver, values);
}

Value Analysis::model_replace(const Call& call) {
  const Value old = call.at(0);
  const Value put = call.at(1);
  const bool is_constant = old.is_constant_text() && put.is_constant_text();
  const bool removes = is_constant && join(put.texts, "").empty();
  Value result =
      part_of(call.receiver,
              removes ? std::string(Origins::without) + join(old.texts, "") : "replace" + place());
  if (call.arguments.size() == 2 && is_constant &&
      std::ranges::all_of(old.texts, [](const std::string& each) { return each.size() == 1; })) {
    result = restricted(result, ~characters_of(old) | characters_of(put));
  }
  Value filled = call.receiver;
  filled.taints.clear();
  // Where a template has the placeholder, the new text goes.
  filled = compose(std::vector{filled, old.texts.empty() ? Value::text("") : old.stored(), put});
  for (const Taint& taint : filled.taints) result.add(taint);
  result.texts = call.receiver.texts;
  return result;
}

Alphabet Analysis::replaced_by(const Value& table) {
  if (!is_table(table) || !has(table, Type::Dictionary)) return {};
  Alphabet keys;
  for (const auto& [key, field] : objects_[table.objects[0]].fields) {
    if (key.size() == 1) keys |= alphabet_of(key);
  }
  return keys & ~characters_of(items_of(table));
}

/// Of an `ast.NodeVisitor`, which checks a tree if it refuses calls or has a list of allowed nodes.
Value Analysis::model_visit(const Call& call) {
  Value result = taints_in(call.at(0));
  for (const std::string_view name : {"generic_visit", "visit_Call"}) {
    Value method = attribute(call.receiver, std::string(name));
    if (!has(method, Type::Function)) continue;
    method.names.clear();
    const Facts before = frame().facts;
    result.join(this->call(method, call.arguments).stored());
    const bool refuses = frame().facts.is_unreachable;
    if (refuses || name == "visit_Call") frame().facts = before;
    if (refuses) origins_.learn(frame().facts, call.at(0), rules_.tree_dangers);
  }
  return result;
}

/// Of argparse's `add_argument`.
void Analysis::model_option(const Call& call) {
  if (!rules_.converted_option.finds(spelling(call))) return;
  const bool is_named = std::ranges::count(call.arguments, "dest", &Argument::label) > 0;
  for (const Argument& argument : call.arguments) {
    const std::string* flag = argument.value.constant();
    if (flag == nullptr || argument.label != (is_named ? "dest" : "")) continue;
    std::string name = flag->substr(std::min(flag->find_first_not_of('-'), flag->size()));
    std::ranges::replace(name, '-', '_');
    version_ += converted_.insert(name).second ? 1 : 0;
  }
}

std::optional<Value> Analysis::model_collection(Model kind, const Call& call) {
  const Value& own = call.receiver;
  const Value first = call.at(0);
  const bool is_known = has(own, Type::Dictionary) || has(own, Type::Sequence);
  const auto list_of = [&](const Value& each) { return sequence_of({&each, 1}, 0); };
  const auto rows_of = [&](const std::vector<Value>& row) {
    return list_of(sequence_of(row, row.size(), "row"));
  };
  switch (kind) {
    case Model::Add:
    case Model::AddAll: {
      const Value last = call.arguments.empty() ? Value() : call.arguments.back().value;
      const Value added =
          kind == Model::Add ? (call.name.ends_with("insert") ? last : first) : element(first);
      changes(own, {}, added);
      append(own, added);
      const bool keeps_first = call.name.ends_with(".insert") && first.constant() != nullptr &&
                               std::strtol(first.constant()->c_str(), nullptr, 10) > 0;
      if (!call.name.ends_with(".append") && !call.name.ends_with(".extend"))
        disorder(own, keeps_first ? 1 : 0);
      return Value::unknown();
    }
    case Model::Update:
      changes(own, {}, element(first));
      if (!has(first, Type::Sequence)) assigns(own, element(first), {});
      for (const Argument& argument : call.arguments) {
        if (argument.label.empty()) {
          spread(own, argument.value);
        } else {
          set_item(own, argument.label[0] == '*' ? Value::unknown() : Value::text(argument.label),
                   argument.value);
        }
      }
      return Value::unknown();
    case Model::Remove:
    case Model::LookUp: {
      // `requests.get` and `os.remove` are not a container's.
      if (!own.names.empty() && !own.is_unknown && !rules_.namespace_name.finds(own.names[0]))
        return std::nullopt;
      if (kind == Model::Remove) remove(own, first);
      if (call.name.ends_with(".setdefault")) set_item(own, first, call.at(1));
      Value result = item(own, call.arguments.empty() ? Value::unknown() : first);
      const Facts when_false = result.when_false;
      Value otherwise =
          call.arguments.size() > 1 ? call.arguments[1].value : Value::literal("None");
      // As in `ENTITIES.get(character, character)`.
      if (otherwise.taints.size() == 1 && otherwise.same_as(first) &&
          origins_[first.taints[0].origin].key.starts_with("each@")) {
        otherwise = restricted(otherwise, ~replaced_by(own));
      }
      result.join(otherwise);
      // The default stands for an item that is not there.
      if (result.objects.empty() && !when_false.is_unreachable) result.when_false = when_false;
      if (const Value source = external(call.name + "()"); !source.taints.empty())
        result.join(source);
      return result;
    }
    case Model::Keys:
    case Model::Collect: {
      const Value& all = call.arguments.empty() ? own : first;
      if (has(all, Type::Dictionary) && (call.name == "dict" || call.name.ends_with("copy")))
        return all;
      if (call.name == "dict") {
        const Value result = allocate(Type::Dictionary);
        model_collection(Model::Update, {"?.update", result, call.arguments});
        return result;
      }
      if (call.name.ends_with("copy")) return all;
      Value plain = all;
      plain.taints.clear();
      Value result =
          list_of(call.arguments.empty() && kind != Model::Keys ? Value() : element(plain));
      result.taints = all.taints;
      Value ignored;
      call_back(call, {}, ignored);
      return result;
    }
    case Model::Values:
      return is_known ? std::optional(list_of(item(own, Value::unknown()))) : std::nullopt;
    case Model::Items: {
      if (!is_known) return std::nullopt;
      const Value row =
          sequence_of(std::vector{element(own), item(own, Value::unknown())}, 2, "row");
      return sequence_of(std::vector{row, row}, is_table(own) ? 1 : 0);
    }
    case Model::Enumerate: return rows_of({Value::unknown(), element(first)});
    case Model::Map: {
      std::vector<Argument> arguments;
      for (size_t i = 1; i < call.arguments.size(); ++i)
        arguments.push_back({"", element(call.arguments[i].value)});
      const Facts before = frame().facts;
      const Value result = list_of(this->call(first, arguments));
      frame().facts = before;
      return result;
    }
    case Model::Zip: {
      std::vector<Value> row;
      for (const Argument& argument : call.arguments) {
        if (argument.label == "*") return std::nullopt;
        row.push_back(element(argument.value));
      }
      return rows_of(row);
    }
    default: return std::nullopt;
  }
}

Value Analysis::model_pattern(Model kind, const Call& call) {
  static const std::string keywords[] = {"pattern", "repl", "string"};
  const bool is_method = call.name.find("compile().") != std::string::npos;
  const int shift = is_method ? -1 : 0;
  Value source = call.at(shift, {keywords, 1});
  const std::string& spelled = spelling(call);
  const auto has_flag = [&](const char* flag) { return spelled.find(flag) != std::string::npos; };
  const std::string flags = std::string(has_flag("re.M") ? "(?m)" : "") +
                            (has_flag("re.X") || has_flag("re.VERBOSE") ? "(?x)" : "");
  // A compiled pattern has its name, and the texts of its source.
  std::erase_if(source.names, [](const std::string& each) { return each.ends_with("compile()"); });
  if (kind == Model::PatternCompile) {
    Value result = source.stored();
    for (std::string& each : result.texts) each.insert(0, flags);
    result.names = {call.name + "()"};
    return result;
  }
  const Value subject = call.at(shift + (kind == Model::PatternReplace ? 2 : 1), {keywords + 2, 1});
  const bool is_whole = call.name.ends_with("fullmatch");
  const bool from_start = call.name.ends_with("match");
  bool is_known = source.is_constant_text();
  bool is_anchored = true;
  Alphabet matched;
  Alphabet single;
  for (const std::string& each : source.texts) {
    spend(each.size());
    const std::optional<Pattern> pattern = study_pattern(flags + each);
    is_known = is_known && pattern;
    if (!pattern) continue;
    if (is_whole ? pattern->is_ambiguous : pattern->backtracks)
      reach("<a backtracking pattern>", {subject});
    is_anchored =
        is_anchored &&
        (is_whole || (pattern->ends_anchored && (from_start || pattern->starts_anchored)));
    matched |= pattern->alphabet;
    single |= pattern->single;
  }
  Value result = part_of(taints_in(subject), call.name + place()).stored();
  if (kind == Model::PatternReplace) {
    const Value put = call.at(shift + 1, {keywords + 1, 1});
    const bool replaces_all = std::ssize(call.arguments) == shift + 3 || has_flag("flags=");
    const bool refers_back = characters_of(put)['\\'];
    if (is_known && replaces_all && !refers_back)
      result = restricted(result, ~single | characters_of(put));
    result.join(taints_in(put));
    call_back(call, {}, result);
    return result;
  }
  if (!is_known || call.name.ends_with("split")) return result;
  if (kind == Model::PatternMatch) result.names = {"re.Match"};
  if (is_anchored) origins_.learn(result.when_true, subject, 0, matched);
  if (!from_start && !call.name.ends_with("finditer"))
    origins_.learn(result.when_false, subject, 0, ~single);
  return restricted(result, matched);
}

}  // namespace pavo::reward
