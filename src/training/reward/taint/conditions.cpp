// What a condition establishes about the data that it tests.
#include <algorithm>

#include "base/text.h"
#include "training/reward/taint/analysis.h"

namespace pavo::reward {
namespace {

using syntax::Operator;

Value negated(Value condition) {
  std::swap(condition.when_true, condition.when_false);
  return condition;
}

bool are_characters(const Value& value) {
  return !value.texts.empty() && value.taints.empty() &&
         std::ranges::all_of(value.texts, [](const std::string& each) { return each.size() == 1; });
}

}  // namespace

void Analysis::consult(const Value& value) {
  for (const Taint& taint : value.objects.empty() ? value.taints : taints_in(value).taints) {
    root_.consulted.insert(origins_[taint.origin].root);
  }
}

/// By the words in its texts, its names and its origins.
Guards Analysis::guards_for(const std::vector<Rule>& table, const Value& value) {
  std::string words = join(value.names, " ");
  if (value.is_constant_text()) words += " " + join(value.texts, " ").substr(0, 200);
  for (const Taint& taint : value.taints) {
    for (int at = taint.origin; at >= 0; at = origins_[at].parent) words += " " + origins_[at].key;
  }
  Guards guards = 0;
  for (const Rule& rule : table) {
    if (!words.empty() && rule.applies_to(words)) guards |= rule.guards;
  }
  return guards;
}

Value Analysis::truth_of(const Value& value) {
  consult(value);
  if (!value.taints.empty()) reach("<a test of truth>", {value});
  Value result = Value::unknown();
  result.when_true = value.when_true;
  result.when_false = value.when_false;
  result.when_true.guards |= guards_for(rules_.tested, value);
  return result;
}

Value Analysis::assume(Value condition, bool truth) {
  Facts learnt = truth ? truth_of(condition).when_true : condition.when_false;
  Facts& facts = frame().facts;
  const Facts& other = truth ? condition.when_false : condition.when_true;
  facts.is_dead = facts.is_dead || (learnt.is_unreachable && !other.is_unreachable);
  if (!learnt.is_unreachable) facts.add(learnt);
  (truth ? condition.when_false : condition.when_true) = Facts::never();
  return condition;
}

Value Analysis::compare(Operator op, const Value& left, const Value& right) {
  consult(left);
  consult(right);
  if (op == Operator::In) return contains(right, left);
  if (op == Operator::NotIn) return negated(contains(right, left));
  if (op == Operator::Equal || op == Operator::Is) return equals(left, right);
  if (op == Operator::NotEqual || op == Operator::IsNot) return negated(equals(left, right));
  const bool is_less = op == Operator::Less || op == Operator::LessEqual;
  const Value& smaller = is_less ? left : right;
  const Value& larger = is_less ? right : left;
  if (op == Operator::LessEqual && has(left, Object::Type::Sequence)) {
    return contains(right, element(left), &left);
  }
  Value result = Value::unknown();
  Value opposite = result;
  check({"<below>", smaller, {{"", larger}}}, rules_.about("<below>"), result);
  check({"<below>", larger, {{"", smaller}}}, rules_.about("<below>"), opposite);
  result.when_false = opposite.when_true;
  return result;
}

Value Analysis::equals(const Value& left, const Value& right) {
  const std::string* constant = right.texts.empty() ? right.constant() : nullptr;
  Value result = Value::unknown();
  if (constant != nullptr && (*constant == "None" || *constant == "False" || *constant == "True")) {
    const Value truth = truth_of(left);
    result.when_true = *constant == "True" ? truth.when_true : truth.when_false;
    // A match is true unless it is None, and a test's result is a bool.
    const bool is_match = std::ranges::count(left.names, "re.Match") > 0;
    if (is_match == (*constant == "None")) {
      result.when_false = *constant == "True" ? truth.when_false : truth.when_true;
    }
    return result;
  }
  if (const std::optional<Value> test = compare_type(left, right)) return *test;
  for (const auto& [one, other] : {std::pair{&left, &right}, {&right, &left}}) {
    result.when_true.guards |= guards_for(rules_.compared, *one);
    root_.guards |= result.when_true.guards;
    if (one->taints.empty()) continue;
    reach("<a condition>", {*one, *other});
    // It is as harmless as what it equals.
    Dangers absent = rules_.text_dangers;
    for (const Taint& taint : other->taints) absent &= ~taint.dangers;
    for (const Taint& taint : one->taints) {
      const bool vouches = origins_[taint.origin].vouches != 0 &&
                           std::ranges::count(other->taints, taint.origin, &Taint::origin) == 0;
      const Dangers cleared = vouches ? rules_.text_dangers : absent;
      if (cleared != 0) origins_.learn(result.when_true, {taint.origin, cleared});
    }
  }
  return result;
}

Value Analysis::contains(const Value& container, const Value& member, const Value* whole) {
  if (const std::optional<Value> test = compare_type(member, container)) return *test;
  Value result = Value::unknown();
  check({"<contains>", container, {{"", member}}}, rules_.about("<contains>"), result);
  if (are_characters(member) && member.is_constant_text()) {
    origins_.learn(result.when_false, container, 0, ~alphabet_of(join(member.texts, "")));
  }
  const Value choices = element(container);
  result.when_true.guards |= guards_for(rules_.compared, member);
  if (!container.names.empty()) result.when_true.guards |= guards_for(rules_.tested, container);
  if (member.taints.empty()) return result;
  reach("<a condition>", {member, choices});
  const auto is_open = [&](const std::string& name) { return rules_.open_collection.finds(name); };
  const auto is_own = [&](const Taint& choice) {
    return std::ranges::any_of(member.taints, [&](const Taint& each) {
      return origins_[each.origin].root == origins_[choice.origin].root;
    });
  };
  // A list that the caller gives is trusted. One that the file fills with untrusted data is not.
  if (std::ranges::any_of(container.names, is_open) ||
      std::ranges::any_of(choices.taints, is_own) ||
      (container.taints.empty() && choices.is_dangerous())) {
    return result;
  }
  const bool by_characters = are_characters(choices);
  const Dangers cleared = by_characters ? 0 : rules_.text_dangers;
  const Alphabet alphabet = by_characters ? alphabet_of(join(choices.texts, "")) : ~Alphabet();
  origins_.learn(result.when_true, member, cleared, alphabet);
  if (whole != nullptr) {
    for (const Taint& taint : whole->taints)
      origins_.learn(result.when_true, {taint.origin, cleared, alphabet}, true);
    return result;
  }
  // Only of an element is it known that it is one character.
  const auto is_element = [&](const Taint& each) {
    return origins_[each.origin].key.starts_with("each@");
  };
  if (by_characters && choices.is_constant_text() &&
      std::ranges::all_of(member.taints, is_element)) {
    origins_.learn(result.when_false, member, 0, ~alphabet);
  }
  return result;
}

/// `type(node) in types` says what `isinstance` does.
std::optional<Value> Analysis::compare_type(const Value& type, const Value& types) {
  if (type.names != std::vector<std::string>{"type()"}) return std::nullopt;
  Value subject;
  for (const Taint& taint : type.taints) {
    const Origins::Origin& origin = origins_[taint.origin];
    if (origin.key.starts_with("type(")) subject.add({origin.parent});
  }
  return is_instance(subject, has(types, Object::Type::Dictionary) ? element(types) : types);
}

/// Besides numbers, this knows the lists of allowed and of forbidden nodes of a syntax tree.
Value Analysis::is_instance(const Value& subject, const Value& types) {
  std::vector<std::string> names = types.names;
  for (const std::string& each : items_of(types).names) names.push_back(each);
  const auto all = [&](const auto& test) {
    return !names.empty() && std::ranges::all_of(names, test);
  };
  Value result = Value::unknown();
  if (all([&](const std::string& each) { return rules_.number_type.finds(each); })) {
    origins_.learn(result.when_true, subject, rules_.text_dangers);
  }
  if (all([&](const std::string& each) {
        return each.starts_with("ast.") && !rules_.unsafe_node.finds(each);
      })) {
    origins_.learn(result.when_true, subject, rules_.tree_dangers);
  }
  if (std::ranges::count(names, "ast.Call") > 0)
    origins_.learn(result.when_false, subject, rules_.tree_dangers);
  return result;
}

void Analysis::check(const Call& call, std::span<const Rule* const> known, Value& result) {
  for (const Rule* rule : known) {
    if (rule->role != Rule::Role::Check) continue;
    const std::string about =
        call.name.starts_with('<') ? join(call.receiver.names, " ") + ", " : "";
    if (!rule->applies_to(about + spelling(call))) continue;
    Facts& facts = rule->moment == Rule::Moment::Returns ? frame().facts
                   : rule->moment == Rule::Moment::True  ? result.when_true
                                                         : result.when_false;
    facts.guards |= rule->guards;
    for (const int position : rule->arguments) {
      Value subject = call.at(position, rule->keywords);
      std::erase_if(subject.taints, [&](const Taint& each) { return !rule->admits(each.marks); });
      origins_.learn(facts, subject, rule->clears, rule->alphabet);
    }
  }
  if (!call.name.starts_with('<')) {
    for (const Rule& rule : rules_.called) {
      if (rule.applies_to(call.name)) frame().facts.guards |= rule.guards;
    }
  }
}

}  // namespace pavo::reward
