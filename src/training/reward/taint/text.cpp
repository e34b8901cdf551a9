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
    const Value inside = taints_in(part);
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

Value Analysis::binary(Operator op, const Value& left, const Value& right) {
  const bool has_text = !left.texts.empty() || !right.texts.empty();
  if (op == Operator::Modulo && !left.texts.empty()) return format(left, right);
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
  result.join(taints_in(right));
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
