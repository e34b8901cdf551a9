#include "lower/forms.h"

#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::lowering {
namespace {

Exprs axes_of(const tile::Shape& shape) {
  Exprs axes;
  for (int a = 0; a < static_cast<int>(shape.size()); ++a) axes.push_back(Forms::axis(a));
  return axes;
}

/// Whether the operation's result is free of loaded data whenever its operands are.
bool passes_freedom(const tile::Op& op) {
  return op.as<tile::Constant>() != nullptr || op.as<tile::Rearrange>() != nullptr;
}

}  // namespace

Expr Forms::axis(int number) { return Expr::variable(text("#{}", number), {0, 1 << 30}); }

tile::ValueId Forms::value_of(const Expr& leaf) { return std::stoi(leaf.name().substr(1)); }

Forms::Forms(const tile::Kernel& kernel)
    : kernel_(kernel),
      forms_(kernel.values.size()),
      has_formula_(kernel.values.size()),
      free_(kernel.values.size()) {
  for (const tile::Op& op : kernel.ops) {
    for (const tile::Region& region : op.regions) {
      for (const tile::ValueId argument : region.arguments) define_leaf(argument);
      // Item coordinates, copy numbers and loop variables are indices; carried values may be data.
      const size_t indices = op.as<tile::For>() != nullptr ? 1 : region.arguments.size();
      for (size_t i = 0; i < indices; ++i) free_[region.arguments[i]] = true;
    }
    for (const tile::ValueId result : op.results) define_leaf(result);
    if (op.results.size() != 1 || !op.regions.empty()) continue;

    const tile::ValueId result = op.results[0];
    if (auto known = formula(op)) {
      forms_[result] = std::move(*known);
      has_formula_[result] = true;
    }
    const tile::Values operands = tile::operands(op);
    const bool is_index = op.as<tile::ThreadId>() != nullptr ||
                          (op.as<tile::ScalarArgument>() != nullptr && forms_[result]);
    free_[result] =
        is_index || ((has_formula_[result] || passes_freedom(op)) &&
                     std::all_of(operands.begin(), operands.end(),
                                 [&](tile::ValueId operand) { return free_[operand]; }));
  }
}

void Forms::define_leaf(tile::ValueId id) {
  const tile::Value& value = kernel_.value(id);
  if (is_float(value.dtype)) return;
  forms_[id] = Expr::apply(text("%{}", id), axes_of(value.shape), range_of(value.dtype));
}

std::optional<Expr> Forms::formula(const tile::Op& op) const {
  const tile::Value& result = kernel_.value(op.results[0]);
  if (is_float(result.dtype) || !result.layout.axes.empty()) return std::nullopt;
  const auto at = [&](tile::ValueId value, const Exprs& coordinates) {
    ExprMap<Expr> replacements;
    for (int a = 0; a < static_cast<int>(coordinates.size()); ++a)
      replacements[axis(a)] = coordinates[a];
    return substitute(form(value), replacements);
  };

  if (const auto* constant = op.as<tile::Constant>()) return Expr(constant->integer);
  if (const auto* dimension = op.as<tile::Dimension>()) return dimension->extent;
  if (op.as<tile::Arange>() != nullptr) return axis(0);
  if (const auto* rearrange = op.as<tile::Rearrange>()) {
    // Picking one element out of registers takes the whole team, so it is done where it is written.
    if (result.shape.empty() && !free_[rearrange->operand]) return std::nullopt;
    return at(rearrange->operand, tile::operand_coordinates(*rearrange, axes_of(result.shape)));
  }
  const auto* map = op.as<tile::Map>();
  if (map == nullptr) return std::nullopt;
  Exprs operands;
  for (const tile::ValueId operand : map->operands) {
    if (!forms_[operand]) return std::nullopt;
    const tile::Shape& shape = kernel_.value(operand).shape;
    operands.push_back(
        shape == result.shape || shape.empty()
            ? form(operand)
            : at(operand, tile::broadcast_coordinates(shape, axes_of(result.shape))));
  }
  const DType from = kernel_.value(map->operands.back()).dtype;
  try {
    if (map->function == Function::Convert)
      return tile::convert_integer(operands[0], from, result.dtype);
    return apply(map->function, operands, from == DType::Bool);
  } catch (const ExprOverflow&) {
    return std::nullopt;
  }
}

std::optional<int> Forms::contiguous_axis(const tile::Elements& elements, int rank) const {
  if (elements.indices.empty()) return std::nullopt;
  for (int a = rank - 1; a >= 0; --a) {
    const auto step_of = [&](tile::ValueId index) -> Expr {
      // A leaf has a coordinate even for an axis along which it is broadcast.
      const tile::Shape& shape = kernel_.value(index).shape;
      if (!free_[index] && !shape.empty() && shape[a] == 1) return 0;
      return substitute(form(index), {{axis(a), axis(a) + 1}}) - form(index);
    };
    if (step_of(elements.indices.back()).is(1) &&
        std::all_of(elements.indices.begin(), elements.indices.end() - 1,
                    [&](tile::ValueId index) { return step_of(index).is(0); })) {
      return a;
    }
  }
  return std::nullopt;
}

}  // namespace pavo::lowering
