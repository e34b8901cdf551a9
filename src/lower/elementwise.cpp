// Operations in which no two elements meet.
#include "lower/operations.h"
#include "lower/rare_factors.h"
#include "lower/values.h"

namespace pavo::lowering {
namespace {

/// The type in which the hardware applies a function to these operands, giving `result`.
DType working_type(const Builder& builder, Function function, const std::vector<Regs>& operands,
                   DType result) {
  DType type = is_comparison(function) ? builder.dtype(operands.back()[0]) : result;
  if (function == Function::Select && result != DType::I32) return result;
  if (is_float(type)) return DType::F32;
  const bool logical = function >= Function::And && function <= Function::Not;
  if (type == DType::Bool && logical) return type;
  for (const Regs& operand : operands) {
    if (builder.dtype(operand[0]) == DType::I64) type = DType::I64;
  }
  // A shift by 32 or more means something else in 32 bits.
  const bool shifts = function == Function::ShiftLeft || function == Function::ShiftRight;
  return type == DType::I64 || shifts ? DType::I64 : DType::I32;
}

}  // namespace

void lower_action(Context& context, const tile::ScalarArgument& argument) {
  bind(context, context.result(), {}, {context.scalar_arguments[argument.index]});
}

void lower_action(Context& context, const tile::ThreadId& /*thread_id*/) {
  bind_scalar(context, context.result(), context.block_thread);
}

void lower_action(Context& context, const tile::Rearrange& rearrange) {
  const ValueId result = context.result();
  const bool integral = !is_float(context.kernel.value(result).dtype);
  bind(context, result, {},
       fetch(context, rearrange.operand, {tile::operand_coordinates(rearrange, {})}),
       integral ? range_of_value(context, rearrange.operand) : Interval{});
}

void lower_action(Context& context, const tile::Map& map) {
  Builder& builder = context.builder;
  const ValueId result = context.result();
  const Layout& layout = context.layouts.of_value[result];
  const Points points = points_of(context, layout);
  std::vector<Request> requests;
  for (const ValueId operand : map.operands) {
    requests.push_back(
        {operand, broadcast_points(context.shape(operand), context.shape(result), points)});
  }
  std::vector<Regs> operands = fetch_all(context, std::move(requests));

  const Interval range =
      context.forms.has_formula(result) ? range_of_value(context, result) : Interval{};
  const DType storage = storage_type(context.kernel.value(result).dtype, range);
  if (map.function != Function::Convert) {
    const DType working = working_type(builder, map.function, operands, storage);
    for (size_t i = map.function == Function::Select ? 1 : 0; i < operands.size(); ++i) {
      operands[i] = builder.convert(operands[i], working);
    }
    std::optional<Regs> results;
    if (map.function == Function::Mul && working == DType::F32)
      results = multiply_rarely(context, map, points, operands);
    if (!results)
      results =
          builder.map(map.function, is_comparison(map.function) ? DType::Bool : working, operands);
    operands = {*results};
  }
  bind(context, result, layout, builder.convert(operands[0], storage), range);
}

}  // namespace pavo::lowering
