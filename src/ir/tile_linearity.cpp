#include "ir/tile_linearity.h"

#include <set>

namespace pavo::tile {
namespace {

bool may_give_sums(const Op& op) {
  const auto* load = op.as<Load>();
  return load != nullptr
             ? load->source.memory.space == Space::Shared
             : op.as<Reduce>() != nullptr || op.as<Scan>() != nullptr || op.as<Mma>() != nullptr ||
                   op.as<Wgmma>() != nullptr || op.as<For>() != nullptr || op.as<If>() != nullptr;
}

}  // namespace

std::vector<bool> nonlinear_products(const Kernel& kernel) {
  std::vector<std::set<ValueId>> origins(kernel.values.size());
  for (ValueId value = 0; value < static_cast<ValueId>(origins.size()); ++value) {
    const Value& about = kernel.value(value);
    if (about.definer != absent && is_float(about.dtype) && may_give_sums(kernel.definer(value))) {
      origins[value] = {value};
    }
  }
  std::vector<bool> nonlinear(kernel.ops.size());
  for (size_t id = 0; id < kernel.ops.size(); ++id) {
    const Op& op = kernel.ops[id];
    if (const auto* rearrange = op.as<Rearrange>()) {
      origins[op.results[0]] = origins[rearrange->operand];
    }
    const auto* map = op.as<Map>();
    if (map == nullptr || !is_float(kernel.value(op.results[0]).dtype)) continue;
    std::set<ValueId>& all = origins[op.results[0]];
    size_t count = 0;
    for (const ValueId operand : map->operands) {
      all.insert(origins[operand].begin(), origins[operand].end());
      count += origins[operand].size();
    }
    nonlinear[id] = map->function == Function::Mul && all.size() < count;
  }
  return nonlinear;
}

}  // namespace pavo::tile
