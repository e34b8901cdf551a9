#include "sim/check/consumption.h"

#include <algorithm>

#include "ir/tile_linearity.h"
#include "ir/tile_queries.h"

namespace pavo::sim {
namespace {

using namespace tile;

/// How values flow within one trip of a loop, inner loops included.
class Flow {
 public:
  Flow(const Kernel& kernel, const Region& body)
      : kernel_(kernel), users_(kernel.values.size()), sources_(kernel.values.size()) {
    add(body);
  }

  const std::vector<OpId>& ops() const { return ops_; }
  std::vector<bool> after(ValueId value) const { return reach(users_, value); }
  std::vector<bool> before(ValueId value) const { return reach(sources_, value); }

 private:
  void link(ValueId from, ValueId to) {
    users_[from].push_back(to);
    sources_[to].push_back(from);
  }

  void add(const Region& region) {
    for (const OpId id : region.ops) {
      const Op& op = kernel_.op(id);
      ops_.push_back(id);
      for (const Region& inner : op.regions) add(inner);
      for (size_t i = 0; i < op.results.size(); ++i) add_result(op, i);
    }
  }

  void add_result(const Op& op, size_t i) {
    for (const Region& inner : op.regions) link(inner.yields[i], op.results[i]);
    if (const auto* loop = op.as<For>()) {
      const ValueId carried = op.regions[0].arguments[i + 1];
      link(loop->initial[i], carried);
      link(op.regions[0].yields[i], carried);
      link(carried, op.results[i]);
    } else if (op.regions.empty()) {
      for (const ValueId operand : operands(op)) link(operand, op.results[i]);
    }
  }

  static std::vector<bool> reach(const std::vector<Values>& edges, ValueId start) {
    std::vector<bool> reached(edges.size());
    for (Values open = {start}; !open.empty();) {
      const ValueId value = open.back();
      open.pop_back();
      if (reached[value]) continue;
      reached[value] = true;
      open.insert(open.end(), edges[value].begin(), edges[value].end());
    }
    return reached;
  }

  const Kernel& kernel_;
  std::vector<OpId> ops_;
  std::vector<Values> users_;
  std::vector<Values> sources_;
};

/// Whatever joins a carried value on its way round the loop is added inside the loop's sum.
void mark_carried_chains(const Kernel& kernel, const Region& body, std::vector<Consumption>& all) {
  const Flow flow(kernel, body);
  for (size_t i = 0; i < body.yields.size(); ++i) {
    const std::vector<bool> after = flow.after(body.arguments[i + 1]);
    const std::vector<bool> before = flow.before(body.yields[i]);
    std::vector<OpId> chain;
    FieldMask summed = 0;
    for (const OpId id : flow.ops()) {
      const Values& results = kernel.op(id).results;
      if (results.size() != 1 || !after[results[0]] || !before[results[0]]) continue;
      chain.push_back(id);
      summed |= all[id].consumed;
    }
    for (const OpId id : chain) {
      const auto* map = kernel.op(id).as<Map>();
      if (map == nullptr || map->operands.size() != 2) continue;
      for (size_t side = 0; side < 2; ++side) {
        if (!after[map->operands[side]]) all[id].inside[side] |= summed;
      }
    }
  }
}

bool gathers(const Kernel& kernel, const Op& op) {
  const auto* map = op.as<Map>();
  if (map == nullptr) return op.as<Reduce>() != nullptr || op.as<Scan>() != nullptr;
  const Op& left = kernel.definer(map->operands.front());
  const Op& right = kernel.definer(map->operands.back());
  if (left.as<Shuffle>() != nullptr || right.as<Shuffle>() != nullptr) return true;
  if (left.as<Load>() == nullptr || right.as<Load>() == nullptr) return false;
  const Memory& first = left.as<Load>()->source.memory;
  const Memory& second = right.as<Load>()->source.memory;
  return first.space == Space::Shared && second.space == Space::Shared &&
         first.index == second.index;
}

/// The fields that a plain `ensures` names.
FieldMask own_fields(const Contract& contract) {
  FieldMask fields = 0;
  for (const Promise& promise : contract.promises) {
    for (const TagCase& elements : promise.cases) {
      for (const Field& field : elements.fields) fields |= field_bit(field.id);
    }
  }
  return fields;
}

}  // namespace

std::vector<Consumption> find_consumption(const Kernel& kernel, const ConsumedFields& consumed) {
  std::vector<Consumption> all(kernel.ops.size());
  for (const auto& [id, fields] : consumed) {
    Consumption& entry = all.at(id);
    entry.accumulates = true;
    for (const FieldId field : fields) entry.consumed |= field_bit(field);
    if (kernel.op(id).as<Map>() == nullptr) entry.inside = {entry.consumed, entry.consumed};
    entry.gathers = gathers(kernel, kernel.op(id));
  }
  const std::vector<bool> nonlinear = nonlinear_products(kernel);
  const FieldMask own = own_fields(kernel.contract);
  for (size_t id = 0; id < all.size(); ++id) {
    all[id].nonlinear = nonlinear[id];
    if (!all[id].accumulates) all[id].centres = own;
  }
  for (const Op& op : kernel.ops) {
    if (op.as<For>() != nullptr && !op.results.empty()) {
      mark_carried_chains(kernel, op.regions[0], all);
    }
  }
  return all;
}

}  // namespace pavo::sim
