// The prover and the lowering turn each index into one formula, which `j = j * j` in an unrolled
// loop doubles at every step.
#include <algorithm>

#include "base/finding.h"
#include "base/text.h"
#include "front/passes.h"
#include "ir/tile_queries.h"

namespace pavo::front {
namespace {

using namespace tile;

constexpr int64_t most_terms = 1'000'000'000;
constexpr int64_t most_levels = 500;
constexpr int64_t most_factors = 1000;

/// Of a formula written out in full. Each count stops just past its limit.
struct Size {
  int64_t terms = 1;
  int64_t levels = 0;   ///< Sums and products are flat.
  int64_t factors = 1;  ///< In its longest product, other than constants.
};

Size size_of(const Op& op, const std::vector<Size>& sizes) {
  if (op.as<Constant>() != nullptr) return {.factors = 0};
  if (const auto* rearrange = op.as<Rearrange>()) return sizes[rearrange->operand];
  const auto* map = op.as<Map>();
  if (map == nullptr) return {};
  const Function function = map->function;
  Size size{.factors = 0};
  for (const ValueId operand : map->operands) {
    const Size& part = sizes[operand];
    size.terms += part.terms;
    size.levels = std::max(size.levels, part.levels);
    size.factors = function == Function::Mul ? size.factors + part.factors
                                             : std::max(size.factors, part.factors);
  }
  const bool is_flat = function == Function::Add || function == Function::Sub ||
                       function == Function::Mul || function == Function::Convert;
  if (!is_flat) ++size.levels;
  // Any other operation is one factor, whatever is inside it.
  if (!is_flat && size.factors <= most_factors) size.factors = 1;
  return {std::min(size.terms, most_terms + 1), size.levels,
          std::min(size.factors, most_factors + 1)};
}

ValueId stored_value(const Op& op) {
  if (const auto* store = op.as<Store>()) return store->value;
  return op.as<Atomic>() != nullptr ? op.as<Atomic>()->value : absent;
}

}  // namespace

void limit_formulas(const Kernel& kernel) {
  std::vector<Size> sizes(kernel.values.size());
  for (const Op& op : kernel.ops) {
    if (op.results.size() == 1 && !is_float(kernel.value(op.results[0]).dtype)) {
      sizes[op.results[0]] = size_of(op, sizes);
    }
    if (memories_of(op).empty()) continue;
    for (const ValueId operand : operands(op)) {
      if (operand == stored_value(op)) continue;
      const auto [terms, levels, factors] = sizes[operand];
      if (terms <= most_terms && levels <= most_levels && factors <= most_factors) continue;
      throw UserError(FindingKind::Resource, op.span,
                      text("the formula of this index or mask is too large: the limit is {} terms, "
                           "{} levels and {} factors in a product",
                           most_terms, most_levels, most_factors),
                      "loop with `range` in place of pv.static_range or recursion");
    }
  }
}

}  // namespace pavo::front
