#include "sim/check/assertions.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "sim/check/trail.h"

namespace pavo::sim {
namespace {

/// Row-major strides, with 0 along the axes where the operand repeats.
Index broadcast_strides(const tile::Shape& shape, size_t rank) {
  Index strides(rank);
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    strides[axis] = shape[axis] == 1 ? 0 : stride;
  }
  return strides;
}

}  // namespace

const Assertions::Held* Assertions::Operand::at(const Index& position) const {
  const Held* element = elements.data();
  for (size_t axis = 0; axis < position.size(); ++axis) element += position[axis] * strides[axis];
  return element;
}

uint64_t Assertions::Operand::row_name(const Index& position) {
  const Held* row = at(position);
  const auto [name, is_new] = row_names.try_emplace(row, 0);
  const int64_t length = !is_new ? 0 : shape.empty() ? 1 : shape.back();
  for (int64_t i = 0; i < length; ++i) name->second = hash_field(name->second, 0, row[i].likeness);
  return name->second;
}

void Assertions::begin_cluster() {
  passes_.clear();
  open_.clear();
}

void Assertions::observe(const Warp& warp, const thread::Observe& observe) {
  const auto* assertion = run_.op_as<tile::AssertTags>(warp.origin);
  expect(assertion != nullptr, "an Observe must come from an assertion or a multicast");
  if (run_.options.consumed == nullptr) return;
  const RoleCopy& copy = run_.role_copy(warp.index);
  const std::tuple key = {warp.number - warp.index + copy.first_warp, warp.origin,
                          passes_[{warp.number, warp.origin}]++};
  Instance& instance = open_[key];
  for (size_t i = 0; i < observe.operands.size(); ++i) {
    const thread::Observe::Operand& share = observe.operands[i];
    if (instance.warps == 0) {
      instance.operands.push_back(
          {share.shape, std::vector<Held>(tile::element_count(share.shape))});
    }
    for (size_t j = 0; j < share.elements.size(); ++j) {
      for_each_bit(warp.active, [&](int lane) {
        const int64_t position = warp.registers[share.positions[j]][lane];
        if (position < 0) return;
        Held& held = instance.operands[i].elements.at(position);
        if (held.thread != absent) return;
        held = {registers_.of(warp, share.elements[j])[lane], warp.thread(lane)};
      });
    }
  }
  if (++instance.warps < copy.warps) return;
  for (size_t i = 0; i < assertion->captures.size(); ++i) {
    run_.scope.bind(assertion->captures[i].variable,
                    warp.registers[observe.captures.at(i)][first_lane(warp.active)]);
  }
  judge(warp, *assertion, instance);
  open_.erase(key);
}

/// Sets each element's likeness, and returns how many there are.
int Assertions::classify(const tile::AssertTags& assertion, int operand,
                         std::vector<Held>& elements) const {
  FieldMask used = 0;
  for (const tile::AssertTags::FieldUse& use : assertion.fields) {
    if (use.operand == operand) used |= field_bit(use.field);
  }
  std::unordered_map<uint64_t, int> numbers;
  for (Held& held : elements) {
    const TagId tag = shadows_[held.shadow].tag;
    if (tag == no_fields) continue;
    const auto next = static_cast<int>(numbers.size());
    held.likeness = numbers.try_emplace(shadows_.tags.hash(tag, used), next).first->second;
  }
  return static_cast<int>(numbers.size());
}

void Assertions::judge(const Warp& warp, const tile::AssertTags& assertion, Instance& instance) {
  const size_t count = instance.operands.size();
  const tile::Shape shape = assertion.shape.empty() ? tile::Shape{1} : assertion.shape;
  for (size_t i = 0; i < count; ++i) {
    Operand& operand = instance.operands[i];
    if (classify(assertion, static_cast<int>(i), operand.elements) == 0) return;
    operand.strides = broadcast_strides(operand.shape, shape.size());
  }
  if (run_.surveys(warp, FindingKind::TagMismatch)) return survey(assertion, instance);
  run_.spend(tile::element_count(shape) / shape.back());

  // Whole rows repeat far more often than not, so each is first named by its likenesses.
  std::unordered_set<uint64_t> passed_rows;
  std::unordered_set<uint64_t> passed;
  std::vector<const Held*> elements(count);
  Index position(shape.size());
  do {
    position.back() = 0;
    uint64_t rows_name = 0;
    for (Operand& operand : instance.operands) {
      rows_name = scramble(rows_name + operand.row_name(position));
    }
    if (!passed_rows.insert(rows_name).second) continue;
    for (; position.back() < shape.back(); ++position.back()) {
      uint64_t name = 0;
      for (size_t i = 0; i < count; ++i) {
        elements[i] = instance.operands[i].at(position);
        name = hash_field(name, 0, elements[i]->likeness);
      }
      if (!passed.insert(name).second) continue;
      std::optional<Problem> problem = judge_position(assertion, elements);
      if (!problem) continue;
      if (!assertion.shape.empty()) problem->element = position;
      Place place = run_.place(warp, first_lane(warp.active));
      place.thread = elements[0]->thread;
      run_.fail(place, std::move(*problem));
    }
  } while (next_index(position, {shape.data(), shape.size() - 1}));
}

/// Marks the plane of the witness's element.
void Assertions::survey(const tile::AssertTags& assertion, const Instance& instance) {
  const Index& witness = run_.survey->finding.witness->element;
  if (witness.size() != assertion.shape.size()) return;
  const size_t leading = witness.size() - std::min<size_t>(witness.size(), 2);
  tile::Shape plane = assertion.shape;
  std::fill_n(plane.begin(), leading, 1);
  Index step(plane.size());
  do {
    Index position = step;
    std::copy_n(witness.begin(), leading, position.begin());
    std::vector<const Held*> elements;
    for (const Operand& operand : instance.operands) elements.push_back(operand.at(position));
    run_.survey->mark("the operands", position, elements[0]->thread,
                      judge_position(assertion, elements).has_value());
  } while (next_index(step, plane));
}

std::optional<Problem> Assertions::judge_position(const tile::AssertTags& assertion,
                                                  const std::vector<const Held*>& elements) {
  for (const Held* element : elements) {
    if (element->likeness == absent) return std::nullopt;
  }
  const TagTable& tags = shadows_.tags;
  const auto operand_name = [&](size_t i) {
    return elements.size() == 1 ? "the operand" : text("operand {}", i + 1);
  };
  std::string reason;
  for (const tile::AssertTags::FieldUse& use : assertion.fields) {
    const TagId tag = shadows_[elements[use.operand]->shadow].tag;
    if ((tags.present(tag) & field_bit(use.field)) == 0) {
      if (run_.skimmed) return std::nullopt;
      reason = text(": {} has no field `{}`", operand_name(use.operand), tags.name(use.field));
    } else if ((tags.mixed(tag) & field_bit(use.field)) != 0) {
      reason = text(": `{}` of {} is mixed", tags.name(use.field), operand_name(use.operand));
    }
    run_.scope.bind(use.variable, tags.value(tag, use.field));
  }
  if (reason.empty() && run_.scope(assertion.predicate) != 0) return std::nullopt;

  Problem problem{FindingKind::TagMismatch, "this assertion fails" + reason,
                  "follow the operands back to the loads whose indices gave them these fields"};
  for (size_t i = 0; i < elements.size(); ++i) {
    add_trail(run_, shadows_, operand_name(i), elements[i]->shadow, problem.trail);
  }
  return problem;
}

}  // namespace pavo::sim
