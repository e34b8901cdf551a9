#include "lower/rare_factors.h"

#include <set>

#include "lower/values.h"

namespace pavo::lowering {
namespace {

/// How many multiplications each condition must save, to pay for the branch.
constexpr size_t least_saving = 8;

bool is_one(const tile::Kernel& kernel, ValueId value) {
  const tile::Op& op = kernel.definer(value);
  if (const auto* rearrange = op.as<tile::Rearrange>()) return is_one(kernel, rearrange->operand);
  const auto* constant = op.as<tile::Constant>();
  return constant != nullptr && constant->real == 1;
}

/// Where `factor` is `pv.where(condition, x, 1.0)` at `points`: the conditions' registers.
std::set<Reg> conditions_of(Context& context, ValueId factor, Points points) {
  const tile::Kernel& kernel = context.kernel;
  while (const auto* rearrange = kernel.definer(factor).as<tile::Rearrange>()) {
    for (Point& point : points) point = tile::operand_coordinates(*rearrange, point);
    factor = rearrange->operand;
  }
  const auto* choice = kernel.definer(factor).as<tile::Map>();
  if (choice == nullptr || choice->function != Function::Select ||
      !is_one(kernel, choice->operands[2])) {
    return {};
  }
  const ValueId condition = choice->operands[0];
  const Regs regs =
      fetch(context, condition,
            broadcast_points(context.shape(condition), context.shape(factor), points));
  return {regs.begin(), regs.end()};
}

}  // namespace

std::optional<Regs> multiply_rarely(Context& context, const tile::Map& product,
                                    const Points& points, const std::vector<Regs>& operands) {
  Builder& builder = context.builder;
  for (size_t side = 0; side < 2; ++side) {
    const std::set<Reg> factors(operands[side].begin(), operands[side].end());
    if (factors.size() * least_saving > points.size()) continue;
    const ValueId factor = product.operands[side];
    const std::set<Reg> conditions = conditions_of(
        context, factor,
        broadcast_points(context.shape(factor), context.shape(context.result()), points));
    if (conditions.empty()) continue;

    Reg any = *conditions.begin();
    for (const Reg condition : conditions) {
      if (condition != any) any = builder.map(Function::Or, DType::Bool, {{any}, {condition}})[0];
    }
    const Regs results = builder.copy(operands[1 - side]);
    builder.emit(thread::If{any, builder.block([&] {
                              builder.emit(thread::Move{
                                  results, builder.map(Function::Mul, DType::F32, operands)});
                            })});
    return results;
  }
  return std::nullopt;
}

}  // namespace pavo::lowering
