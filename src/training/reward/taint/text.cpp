// Strings that are put together, and what they then look like.
#include "base/text.h"

#include <algorithm>

#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

using Type = Object::Type;
using syntax::Operator;

constexpr size_t most_combinations = 16;
constexpr size_t longest_text = 4000;
constexpr size_t longest_field = 60;
constexpr size_t longest_spelling = 200;

/// With a hole for each `{field}` or `%s`.
std::string with_holes(const std::string& pattern, char hole) {
  std::string result;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const std::string_view rest = std::string_view(pattern).substr(at, longest_field);
    const size_t end = rest.starts_with('{')    ? rest.find('}')
                       : rest.starts_with("%(") ? std::min(rest.find(')'), rest.size()) + 1
                       : rest.starts_with('%')  ? 1
                                                : rest.size();
    result += end < rest.size() ? hole : pattern[at];
    if (end < rest.size()) at += end;
  }
  return result;
}

struct Field {
  size_t length = 0;
  std::string key;  ///< Empty for the next position.
  std::string format;
};

/// The `{name!r:>8}` or `%(name)-8s` that the text starts with, unless it is a rare kind.
std::optional<Field> field_at(std::string_view text) {
  constexpr size_t none = std::string_view::npos;
  if (text[0] == '{') {
    const std::string_view inside = text.substr(1, text.find('}') - 1);
    if (text.find('}') == none || inside.find('{') != none) return std::nullopt;
    const size_t colon = std::min(inside.find(':'), inside.size());
    return Field{inside.size() + 2, std::string(inside.substr(0, inside.find_first_of(".[!:"))),
                 std::string(inside.substr(colon))};
  }
  const size_t named = text.starts_with("%(") ? text.find(')') : 0;
  const size_t end = named == none ? none : text.find_first_not_of("#+-. 0123456789", named + 1);
  if (end == none || text[end] == '*') return std::nullopt;
  // Here `b` is for bytes.
  return Field{end + 1,
               std::string(named > 0 ? text.substr(2, named - 2) : ""),
               {text[end] == 'b' ? 's' : text[end]}};
}

int count_fields(const std::string& pattern) {
  int count = 0;
  for (size_t at = pattern.find('%'); at < pattern.size(); at = pattern.find('%', at + 2))
    count += pattern[at + 1] == '%' ? 0 : 1;
  return count;
}

}  // namespace

void Analysis::recognise_shape(Value& value) {
  if (value.taints.empty()) return;
  for (const Rule& shape : rules_.shapes) {
    size_t count = 0;
    for (const std::string& each : value.texts) {
      spend(1 + each.size() / 32);
      count += shape.applies_to(each) ? 1 : 0;
    }
    for (Taint& taint : value.taints) {
      if (count > 0 && (taint.dangers & shape.dangers) != 0) taint.marks |= shape.marks;
      if (count > 0 && count == value.texts.size() && !value.is_unknown)
        taint.dangers &= ~shape.clears;
    }
  }
}

Value Analysis::compose(std::span<const Value> parts) {
  Value result = Value::text("");
  for (const Value& part : parts) {
    Value inside = taints_in(part);
    const Value* next = &part == &parts.back() ? nullptr : &part + 1;
    if (&part == &parts.front() && next != nullptr && !next->texts.empty() &&
        next->texts[0].starts_with('/')) {
      inside = as_base(std::move(inside), parts.back());
    }
    for (const Rule& prefix : rules_.prefixes) {
      const auto fits = [&](const std::string& each) { return prefix.applies_to(each); };
      if (!inside.is_dangerous() || !std::ranges::all_of(result.texts, fits)) continue;
      for (Taint& taint : inside.taints) {
        if (!prefix.admits(taint.marks)) continue;
        taint.dangers &= result.is_unknown ? ~Dangers{0} : ~prefix.clears;
        taint.marks |= prefix.marks;
      }
    }
    for (const Taint& taint : inside.taints) result.add(taint);
    std::vector<std::string> endings = part.texts;
    endings.insert(endings.end(), part.literals.begin(), part.literals.end());
    if (endings.empty() || part.is_unknown || !part.names.empty() || !part.objects.empty()) {
      endings.insert(endings.begin(), {inside.is_dangerous() ? tainted_hole : unknown_hole});
    }
    std::vector<std::string> texts;
    const size_t combinations = result.texts.size() * endings.size();
    result.is_unknown = result.is_unknown || combinations > most_combinations;
    for (size_t i = 0; i < std::min(combinations, most_combinations); ++i) {
      std::string& both = texts.emplace_back(result.texts[i % result.texts.size()] +
                                             endings[i / result.texts.size()]);
      if (both.size() > longest_text)
        both.replace(longest_text / 2, both.size() - longest_text, 1, unknown_hole);
      spend(both.size() / 256);
    }
    std::ranges::sort(texts);
    texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
    result.texts = std::move(texts);
  }
  recognise_shape(result);
  return result;
}

Value Analysis::format(const Value& pattern, const Value& values) {
  Value result = taints_in(values);
  const char hole = result.is_dangerous() ? tainted_hole : unknown_hole;
  for (const Taint& taint : pattern.taints) result.add(taint);
  for (const std::string& each : pattern.texts) result.join(Value::text(with_holes(each, hole)));
  result.is_unknown = pattern.is_unknown || pattern.texts.empty();
  recognise_shape(result);
  return result;
}

std::optional<Value> Analysis::fill(const Value& pattern, char opener,
                                    const std::function<Value(const std::string&)>& field) {
  if (pattern.constant() == nullptr || pattern.texts.empty()) return std::nullopt;
  std::vector<Value> parts;
  std::string_view rest = pattern.texts[0];
  for (int position = 0; !rest.empty();) {
    const size_t start = std::min(rest.find(opener), rest.size());
    const bool is_doubled = rest.substr(start).starts_with(std::string(2, opener));
    const size_t plain = is_doubled ? start + 1 : start;
    if (plain > 0) parts.push_back(Value::text(std::string(rest.substr(0, plain))));
    rest.remove_prefix(is_doubled ? start + 2 : start);
    if (is_doubled || rest.empty()) continue;
    const std::optional<Field> found = field_at(rest);
    if (!found) return std::nullopt;
    const std::string key = found->key.empty() ? std::to_string(position++) : found->key;
    parts.push_back(ssa::is_number_format(found->format) ? Value::unknown() : field(key));
    rest.remove_prefix(found->length);
  }
  return compose(parts);
}

Value Analysis::interpolate(const Value& pattern, const Value& values) {
  // One field takes the whole of a list, which is not told from a tuple here.
  const bool is_lone = count_fields(pattern.texts[0]) == 1;
  const std::optional<Value> filled = fill(pattern, '%', [&](const std::string& key) {
    const bool is_position = std::isdigit(static_cast<unsigned char>(key[0])) != 0;
    if (is_position && (is_lone || !has(values, Type::Sequence) || !values.taints.empty()))
      return values;
    return item(values, Value::literal(key));
  });
  return filled ? *filled : format(pattern, values);
}

Value Analysis::as_base(Value first, const Value& rest) {
  const auto is_apart = [&](const Taint& own) {
    return std::ranges::none_of(rest.taints, [&](const Taint& each) {
      return origins_[each.origin].root == origins_[own.origin].root;
    });
  };
  const bool has_name = !rest.taints.empty() && std::ranges::all_of(first.taints, is_apart);
  return after(has_name ? "<the base of other data>" : "<a base>", std::move(first));
}

Value Analysis::after(const std::string& step, Value value) {
  take_step({step}, rules_.about(step), value);
  return value;
}

Value Analysis::binary(Operator op, const Value& left, const Value& right) {
  const bool has_text = !left.texts.empty() || !right.texts.empty();
  if (op == Operator::Modulo && !left.texts.empty()) return interpolate(left, right);
  // The flags of a regular expression.
  if (op == Operator::BitOr && !left.is_unknown && !right.is_unknown && left.names.size() == 1 &&
      left.names[0].starts_with("re."))
    return Value::external(left.names[0] + "|" + join(right.names, "|"));
  if (op == Operator::BitAnd && (has(left, Type::Sequence) || has(right, Type::Sequence))) {
    Value common = element(left);
    if (!common.taints.empty()) common = element(right);
    return sequence_of({&common, 1}, 0);
  }
  if (op == Operator::Add && has_text) return compose(std::vector{left, right});
  if (op == Operator::Multiply && (has_text || has(left, Type::Sequence))) {
    reach("<a repeat count>", {left.texts.empty() && has_text ? left : right});
    Value result =
        has(left, Type::Sequence) ? left : compose(std::vector{left.texts.empty() ? right : left});
    if (!has_text) return result;
    result.is_unknown = true;
    result.taints = part_of(result, "repeat" + place()).taints;
    return result;
  }
  if (op == Operator::Add && (has(left, Type::Sequence) || has(right, Type::Sequence))) {
    Value rest = element(left);
    rest.join(element(right));
    return sequence_of(std::vector{item(left, Value::literal("0")), rest}, 1);
  }
  Value result = taints_in(left);
  if (op == Operator::Divide) result = as_base(std::move(result), right);
  result.join(op == Operator::Divide ? after("<a part of a path>", taints_in(right))
                                     : taints_in(right));
  if (op != Operator::Add && op != Operator::Divide)
    result = part_of(result, "operator" + place()).stored();
  if (has(left, Type::Dictionary) || has(left, Type::Sequence)) {
    result = left.stored();
    result.join(right.stored());
  }
  // Text does not survive arithmetic with a number.
  const bool has_number = !left.literals.empty() || !right.literals.empty();
  if (has_number && op != Operator::Multiply && op != Operator::Modulo && op != Operator::Add) {
    if (op == Operator::Divide) result = part_of(result, "operator" + place()).stored();
    for (Taint& taint : result.taints) {
      taint.dangers &= ~rules_.text_dangers;
      taint.marks |= rules_.number_mark;
    }
  }
  // As in `set(name) - ALLOWED`, which is empty if all of it is allowed.
  if (op == Operator::Subtract && has(left, Type::Sequence)) {
    result.when_false = contains(right, element(left), &left).when_true;
  }
  if (op == Operator::Divide && !has_number) result.names = {"pathlib.Path()"};
  return result;
}

std::string Analysis::spell(const Value& value, int depth) {
  if (value.is_constant_text()) {
    std::string all = join(value.texts, "|").substr(0, longest_spelling);
    std::ranges::replace_if(
        all, [](char each) { return each == '\'' || each == '=' || each == ',' || each == '\0'; },
        '_');
    return "'" + all + "'";
  }
  if (const std::string* constant = value.constant()) return *constant;
  if (!value.taints.empty()) return "$";
  if (value.names.size() == 1 && value.texts.empty() && value.literals.empty())
    return value.names[0];
  if (value.objects.size() != 1 || value.is_unknown || depth > 1) return "?";
  const Object& object = objects_[value.objects[0]];
  if (object.type != Type::Dictionary && object.type != Type::Sequence) return "?";
  spend(object.fields.size());
  return "{" +
         join(object.fields, ", ",
              [&](const auto& field) {
                return text("{}={}", field.first, spell(field.second, depth + 1));
              })
             .substr(0, longest_spelling) +
         "}";
}

const std::string& Analysis::spelling(const Call& call) {
  if (!call.spelling) {
    call.spelling = join(call.arguments, ", ", [&](const Argument& each) {
      return (each.label.empty() ? "" : each.label + "=") + spell(each.value);
    });
  }
  return *call.spelling;
}

}  // namespace pavo::reward
