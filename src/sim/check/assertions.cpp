#include "sim/check/assertions.h"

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
  std::vector<Index> strides;
  for (size_t i = 0; i < count; ++i) {
    Operand& operand = instance.operands[i];
    if (classify(assertion, static_cast<int>(i), operand.elements) == 0) return;
    strides.push_back(broadcast_strides(operand.shape, shape.size()));
  }
  run_.spend(tile::element_count(shape) / shape.back());

  // Whole rows repeat far more often than not, so each row is named by its likenesses first.
  std::unordered_set<uint64_t> passed_rows;
  std::unordered_set<uint64_t> passed;
  std::vector<std::unordered_map<const Held*, uint64_t>> row_names(count);
  std::vector<const Held*> rows(count);
  std::vector<const Held*> elements(count);
  Index position(shape.size());
  do {
    uint64_t rows_name = 0;
    for (size_t i = 0; i < count; ++i) {
      rows[i] = instance.operands[i].elements.data();
      for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
        rows[i] += position[axis] * strides[i][axis];
      }
      const auto [name, is_new] = row_names[i].try_emplace(rows[i], 0);
      for (int64_t j = 0; is_new && j < shape.back(); ++j) {
        name->second = hash_field(name->second, 0, rows[i][j * strides[i].back()].likeness);
      }
      rows_name = scramble(rows_name + name->second);
    }
    if (!passed_rows.insert(rows_name).second) continue;
    for (position.back() = 0; position.back() < shape.back(); ++position.back()) {
      uint64_t name = 0;
      bool skipped = false;
      for (size_t i = 0; i < count; ++i) {
        elements[i] = rows[i] + position.back() * strides[i].back();
        skipped |= elements[i]->likeness == absent;
        name = hash_field(name, 0, elements[i]->likeness);
      }
      if (!skipped && passed.insert(name).second)
        judge_position(warp, assertion, elements, position);
    }
  } while (next_index(position, {shape.data(), shape.size() - 1}));
}

void Assertions::judge_position(const Warp& warp, const tile::AssertTags& assertion,
                                const std::vector<const Held*>& elements, const Index& position) {
  const TagTable& tags = shadows_.tags;
  const auto operand_name = [&](size_t i) {
    return elements.size() == 1 ? "the operand" : text("operand {}", i + 1);
  };
  std::string reason;
  for (const tile::AssertTags::FieldUse& use : assertion.fields) {
    const TagId tag = shadows_[elements[use.operand]->shadow].tag;
    if ((tags.present(tag) & field_bit(use.field)) == 0) {
      reason = text("{} has no field `{}`", operand_name(use.operand), tags.name(use.field));
    } else if ((tags.mixed(tag) & field_bit(use.field)) != 0) {
      reason = text("`{}` of {} is mixed", tags.name(use.field), operand_name(use.operand));
    }
    run_.scope.bind(use.variable, tags.value(tag, use.field));
  }
  if (reason.empty() && run_.scope(assertion.predicate) != 0) return;

  Problem problem{FindingKind::TagMismatch,
                  "this assertion fails" + (reason.empty() ? "" : ": " + reason)};
  if (!assertion.shape.empty()) problem.element = position;
  for (size_t i = 0; i < elements.size(); ++i) {
    add_trail(run_, shadows_, operand_name(i), elements[i]->shadow, problem.trail);
  }
  Place place = run_.place(warp, first_lane(warp.active));
  place.thread = elements[0]->thread;
  run_.fail(place, std::move(problem));
}

}  // namespace pavo::sim
