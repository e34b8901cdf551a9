#include "training/reward/taint/origins.h"

#include <algorithm>
#include <utility>

namespace pavo::reward {
namespace {

constexpr int deepest_part = 8;
constexpr size_t most_origins = 6;
constexpr const char* several = "<several>";

Taint unchecked(const Taint& taint) {
  return {.origin = taint.origin, .marks = taint.marks, .step = taint.step};
}

}  // namespace

int Origins::intern(Origin origin, const std::string& identity, Marks inherited) {
  const auto [entry, is_new] = numbers_.try_emplace({origin.parent, identity}, origins_.size());
  if (!is_new) return entry->second;
  for (const Rule& rule : rules().names) {
    if (!rule.admits(inherited) || !rule.applies_to(origin.key)) continue;
    origin.marks |= rule.marks;
    origin.cleared |= rule.clears;
    origin.vouches |= rule.vouches;
    origin.is_keyed |= rule.is_keyed;
    origin.is_good |= rule.moment == Rule::Moment::True;
  }
  origin.root = origin.parent < 0 ? entry->second : origins_[origin.parent].root;
  origins_.push_back(std::move(origin));
  return entry->second;
}

Taint Origins::source(const std::string& name, const std::string& place, int line,
                      std::string description, Marks marks) {
  const int origin = intern({.key = name}, name + place, marks | rules().whole_mark);
  steps_.push_back({{line, std::move(description)}, -1});
  return {origin, ~Dangers{0}, origins_[origin].marks | marks, ~Alphabet(),
          static_cast<int>(steps_.size()) - 1};
}

Taint Origins::part(Taint whole, const std::string& key, bool is_decoded) {
  const int depth = origins_[whole.origin].depth;
  if (is_decoded) whole = unchecked(whole);
  if (depth >= deepest_part && (!is_decoded || origins_[whole.origin].is_decoded)) return whole;
  whole.origin =
      intern({.parent = whole.origin, .depth = depth + 1, .key = key, .is_decoded = is_decoded},
             key + std::to_string(whole.marks), whole.marks);
  if (whole.is_checked_by_elements && origins_[whole.origin].is_keyed) whole = unchecked(whole);
  whole.marks |= origins_[whole.origin].marks;
  whole.dangers &= ~origins_[whole.origin].cleared;
  return whole;
}

void Origins::apply(const Facts& facts, Value& value) const {
  if (facts.facts.empty()) return;
  for (Taint& taint : value.taints) {
    bool is_keyed = false;
    for (int at = taint.origin; at >= 0; at = origins_[at].is_decoded ? -1 : origins_[at].parent) {
      for (const Facts::Fact* fact : {facts.about(at), is_keyed ? nullptr : facts.about(~at)}) {
        if (fact != nullptr) taint.restrict(fact->cleared, fact->alphabet);
      }
      taint.is_checked_by_elements |= !is_keyed && facts.about(~at) != nullptr;
      is_keyed = is_keyed || origins_[at].is_keyed;
    }
  }
}

void Origins::learn(Facts& facts, const Value& value, Dangers cleared,
                    const Alphabet& alphabet) const {
  for (const Taint& taint : value.taints) learn(facts, {taint.origin, cleared, alphabet});
}

void Origins::learn(Facts& facts, Facts::Fact fact, bool of_elements) const {
  const Origin& origin = origins_[fact.origin];
  if (origin.key == several) return;
  facts.add({of_elements ? ~fact.origin : fact.origin, fact.cleared, fact.alphabet});
  if (origin.key.starts_with(without) && !fact.alphabet.all()) {
    learn(facts,
          {origin.parent, 0, fact.alphabet | alphabet_of(origin.key.substr(without.size()))});
  }
  const Dangers vouched = fact.cleared & origin.vouches;
  if (vouched != 0 && origin.parent >= 0) learn(facts, {origin.parent, vouched});
}

void Origins::collapse(Value& value) {
  if (value.taints.size() < 2) return;
  const std::vector<Taint> all = std::exchange(value.taints, {});
  const auto is_several = [&](const Taint& each) { return origins_[each.origin].key == several; };
  if (std::ranges::none_of(all, is_several)) {
    for (Taint taint : all) {
      for (int at = taint.origin; at >= 0;
           at = origins_[at].is_decoded ? -1 : origins_[at].parent) {
        if (std::ranges::binary_search(all, at, {}, &Taint::origin)) taint.origin = at;
      }
      value.add(taint);
    }
    if (value.taints.size() <= most_origins) return;
  }
  value.taints.clear();
  for (Taint taint : all) {
    taint.origin = intern({.key = several}, several, 0);
    value.add(taint);
  }
}

void Origins::record_step(Value& value, int line, const std::string& description) {
  for (Taint& taint : value.taints) {
    if (steps_[taint.step].first.line == line) continue;
    steps_.push_back({{line, description}, taint.step});
    taint.step = static_cast<int>(steps_.size()) - 1;
  }
}

std::vector<Step> Origins::path(const Taint& taint) const {
  std::vector<Step> steps;
  for (int at = taint.step; at >= 0; at = steps_[at].second) steps.push_back(steps_[at].first);
  std::ranges::reverse(steps);
  return steps;
}

}  // namespace pavo::reward
