#include "training/reward/taint/value.h"

#include <algorithm>
#include <utility>

namespace pavo::reward {
namespace {

constexpr size_t most_texts = 128;

template <typename Item>
bool unite(std::vector<Item>& items, const std::vector<Item>& more) {
  const size_t before = items.size();
  for (const Item& item : more) {
    const auto place = std::lower_bound(items.begin(), items.end(), item);
    if (place == items.end() || *place != item) items.insert(place, item);
  }
  return items.size() != before;
}

bool raise(bool& flag, bool other) { return other && !std::exchange(flag, true); }

bool same_taint(const Taint& left, const Taint& right) {
  return left.origin == right.origin && left.dangers == right.dangers &&
         left.marks == right.marks && left.alphabet == right.alphabet;
}

Value of_either_truth() {
  Value value;
  value.when_true = value.when_false = {};
  return value;
}

}  // namespace

void Taint::restrict(Dangers cleared, const Alphabet& allowed) {
  dangers &= ~cleared;
  if (allowed.all()) return;
  alphabet &= allowed;
  for (const auto& [danger, needed] : rules().needs) {
    if ((alphabet & needed).none()) dangers &= ~danger;
  }
}

const Facts::Fact* Facts::about(int origin) const {
  const auto found = std::ranges::find(facts, origin, &Fact::origin);
  return found == facts.end() ? nullptr : &*found;
}

void Facts::add(const Fact& fact) {
  auto found = std::ranges::find(facts, fact.origin, &Fact::origin);
  if (found == facts.end()) found = facts.insert(found, fact);
  Taint left{.alphabet = found->alphabet};
  left.restrict(found->cleared | fact.cleared, fact.alphabet);
  *found = {fact.origin, ~left.dangers, left.alphabet};
}

void Facts::add(const Facts& more) {
  for (const Fact& fact : more.facts) add(fact);
  guards |= more.guards;
  is_unreachable = is_unreachable || more.is_unreachable;
}

void Facts::meet(const Facts& other) {
  if (is_unreachable != other.is_unreachable) {
    if (is_unreachable) *this = other;
    return;
  }
  std::erase_if(facts, [&](const Fact& fact) { return other.about(fact.origin) == nullptr; });
  for (Fact& fact : facts) {
    const Fact& theirs = *other.about(fact.origin);
    fact = {fact.origin, fact.cleared & theirs.cleared, fact.alphabet | theirs.alphabet};
  }
  guards &= other.guards;
  is_dead = is_dead && other.is_dead;
}

Value Value::unknown() {
  Value value = of_either_truth();
  value.is_unknown = true;
  return value;
}

Value Value::literal(const std::string& spelling) {
  Value value;
  value.literals = {spelling};
  const bool is_false = spelling == "None" || spelling == "False" || spelling == "0";
  (is_false ? value.when_false : value.when_true) = {};
  return value;
}

Value Value::text(std::string contents) {
  Value value = of_either_truth();
  value.texts = {std::move(contents)};
  return value;
}

Value Value::external(std::string name) {
  Value value = of_either_truth();
  value.names = {std::move(name)};
  return value;
}

Value Value::object(int number) {
  Value value = of_either_truth();
  value.objects = {number};
  return value;
}

bool Value::is_dangerous() const {
  return std::ranges::any_of(
      taints, [](const Taint& each) { return (each.dangers & rules().text_dangers) != 0; });
}

bool Value::is_constant_text() const {
  const auto has_hole = [](const std::string& each) {
    return each.find(tainted_hole) != std::string::npos ||
           each.find(unknown_hole) != std::string::npos;
  };
  return !texts.empty() && !is_unknown && taints.empty() && names.empty() && objects.empty() &&
         std::ranges::none_of(texts, has_hole);
}

const std::string* Value::constant() const {
  if (texts.size() + literals.size() != 1) return nullptr;
  if (!texts.empty()) return is_constant_text() ? &texts[0] : nullptr;
  return !is_unknown && taints.empty() && names.empty() && objects.empty() ? &literals[0] : nullptr;
}

bool Value::add(const Taint& taint) {
  const auto place = std::ranges::lower_bound(taints, taint.origin, {}, &Taint::origin);
  if (place == taints.end() || place->origin != taint.origin) {
    taints.insert(place, taint);
    return true;
  }
  const Taint before = *place;
  if ((taint.dangers & ~before.dangers) != 0) place->step = taint.step;
  place->dangers |= taint.dangers;
  place->marks |= taint.marks;
  place->is_checked_by_elements |= taint.is_checked_by_elements;
  place->alphabet |= taint.alphabet;
  return !same_taint(before, *place);
}

bool Value::join(const Value& other) {
  bool grew = texts.empty() && !other.texts.empty();
  for (const Taint& taint : other.taints) grew |= add(taint);
  unite(texts, other.texts);
  grew |= raise(is_unknown, other.is_unknown || texts.size() > most_texts);
  texts.resize(std::min(texts.size(), most_texts));
  grew |= unite(names, other.names);
  grew |= unite(literals, other.literals);
  grew |= unite(objects, other.objects);
  grew |= raise(is_global, other.is_global);
  grew |= raise(is_shared, other.is_shared);
  if (other.receiver != nullptr && other.receiver != receiver) {
    Value both = receiver != nullptr ? *receiver : Value();
    grew |= both.join(*other.receiver);
    receiver = std::make_shared<const Value>(std::move(both));
  }
  for (const auto& [own, theirs] :
       {std::pair{&when_true, &other.when_true}, {&when_false, &other.when_false}}) {
    const Facts before = *own;
    own->meet(*theirs);
    grew |= before != *own;
  }
  return grew;
}

Value Value::stored() const {
  Value value = *this;
  value.when_true = value.when_false = {};
  return value;
}

bool Value::same_as(const Value& other) const {
  return std::ranges::equal(taints, other.taints, same_taint) && names == other.names &&
         texts == other.texts && literals == other.literals && objects == other.objects &&
         is_unknown == other.is_unknown && is_shared == other.is_shared &&
         when_true == other.when_true && when_false == other.when_false &&
         (receiver == other.receiver ||
          (receiver && other.receiver && receiver->same_as(*other.receiver)));
}

}  // namespace pavo::reward
