#include "lower/needs.h"

#include <algorithm>

#include "base/overloaded.h"
#include "ir/tile_queries.h"

namespace pavo::lowering {
namespace {

bool is_ghost(const tile::Op& op) {
  return op.as<tile::Require>() != nullptr || op.as<tile::AssertTags>() != nullptr;
}

bool has_effects(const tile::Op& op) {
  return op.results.size() != 1 || !op.regions.empty() || op.as<tile::Wgmma>() != nullptr ||
         op.as<tile::PipeCall>() != nullptr;
}

/// The operands whose registers an operation reads. The others it evaluates as expressions.
tile::Values data_operands(const tile::Op& op) {
  return std::visit(Overloaded{
                        [](const tile::Load& x) { return tile::Values{x.other}; },
                        [](const tile::Store& x) { return tile::Values{x.value}; },
                        [](const tile::Atomic& x) { return tile::Values{x.value}; },
                        [](const tile::For& x) { return x.initial; },
                        [](const tile::AssertTags& x) { return x.operands; },
                        [](const tile::CopyAsync&) { return tile::Values{}; },
                        [](const tile::Require&) { return tile::Values{}; },
                        [](const tile::If&) { return tile::Values{}; },
                        [](const tile::Skip&) { return tile::Values{}; },
                        [](const tile::Search&) { return tile::Values{}; },
                        [](const tile::BarrierCall&) { return tile::Values{}; },
                        [&](const auto&) { return tile::operands(op); },
                    },
                    op.action);
}

}  // namespace

tile::Values addressing(const tile::Op& op) {
  tile::Values values;
  const auto add = [&](const tile::Elements& elements) {
    values.insert(values.end(), elements.indices.begin(), elements.indices.end());
    if (elements.mask != tile::absent) values.push_back(elements.mask);
  };
  if (const auto* load = op.as<tile::Load>()) add(load->source);
  if (const auto* store = op.as<tile::Store>()) add(store->target);
  if (const auto* atomic = op.as<tile::Atomic>()) add(atomic->target);
  if (const auto* copy = op.as<tile::CopyAsync>()) {
    add(copy->source);
    add(copy->target);
  }
  return values;
}

Needs find_needs(const tile::Kernel& kernel, const Forms& forms) {
  Needs needs{std::vector(kernel.ops.size(), Need::None), std::vector(kernel.values.size(), false)};
  std::vector<Need> as_data(kernel.values.size(), Need::None);
  for (const tile::Op& op : kernel.ops) {
    for (const tile::Region& region : op.regions) {
      for (const tile::ValueId value : region.yields) {
        as_data[value] = Need::Real;
        needs.real[value] = true;
      }
    }
  }

  for (auto id = static_cast<tile::OpId>(kernel.ops.size()) - 1; id >= 0; --id) {
    const tile::Op& op = kernel.op(id);
    const bool real = has_effects(op) ? !is_ghost(op) : needs.real[op.results[0]];
    Need need = real ? Need::Real : Need::Ghost;
    bool in_place = true;
    if (!has_effects(op)) {
      // Arithmetic on loaded integers is done in registers if they go on as data, so that the
      // simulator can follow their tags.
      const tile::ValueId result = op.results[0];
      const bool rearranges =
          op.as<tile::Rearrange>() != nullptr && !kernel.value(result).shape.empty();
      if (forms.has_formula(result) || rearranges || op.as<tile::Constant>() != nullptr) {
        need = forms.is_free(result) ? Need::None : as_data[result];
        in_place = !rearranges;
      }
    }
    if (in_place) needs.of_op[id] = need;
    for (const tile::ValueId value : data_operands(op)) {
      if (value != tile::absent) as_data[value] = std::max(as_data[value], need);
    }
    for (const tile::ValueId value : tile::operands(op))
      needs.real[value] = needs.real[value] || real;
  }
  return needs;
}

}  // namespace pavo::lowering
