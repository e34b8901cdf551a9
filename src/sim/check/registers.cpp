#include "sim/check/registers.h"

#include <cmath>

#include "base/text.h"
#include "ir/float_scalars.h"
#include "sim/arithmetic.h"
#include "sim/check/trail.h"

namespace pavo::sim {
namespace {

using namespace thread;

/// The registers whose shadows can be anything but a scalar's.
std::vector<bool> find_varying(const Run& run) {
  std::vector<bool> varying(run.program.registers.size());
  std::vector<Regs> users(varying.size());
  Regs open;
  for (const Step& step : run.code) {
    const Instruction& instruction = *step.instruction;
    const auto* map = instruction.as<Map>();
    const bool loads = instruction.as<Load>() != nullptr || instruction.as<LoadMatrix>() != nullptr;
    for (size_t i = 0; i < step.writes.size(); ++i) {
      const Reg result = step.writes[i];
      const bool from_bool = map != nullptr && map->function == Function::Convert &&
                             run.dtype(map->operands[0][i]) == DType::Bool;
      if (loads || from_bool || is_float(run.dtype(result))) {
        open.push_back(result);
        continue;
      }
      // What is left is a Map, Move or Shuffle, whose operand lists run beside the results.
      for (size_t j = i; j < step.reads.size(); j += step.writes.size()) {
        users[step.reads[j]].push_back(result);
      }
    }
  }
  while (!open.empty()) {
    const Reg reg = open.back();
    open.pop_back();
    if (varying[reg]) continue;
    varying[reg] = true;
    open.insert(open.end(), users[reg].begin(), users[reg].end());
  }
  return varying;
}

/// Whether the operation divides by an integer that was converted to a float, such as a count.
bool divides_by_integer(const Run& run, OpId op) {
  const auto* division = run.op_as<tile::Map>(op);
  if (division == nullptr || division->function != Function::Div) return false;
  tile::ValueId divisor = division->operands[1];
  while (is_float(run.kernel.value(divisor).dtype)) {
    const OpId definer = run.kernel.value(divisor).definer;
    const auto* map = run.op_as<tile::Map>(definer);
    if (const auto* rearrange = run.op_as<tile::Rearrange>(definer)) {
      divisor = rearrange->operand;
    } else if (map != nullptr && map->function == Function::Convert) {
      divisor = map->operands[0];
    } else {
      return false;
    }
  }
  return true;
}

Shadow shadow_of_literal(Shadows& shadows, DType dtype, int64_t literal) {
  if (is_float(dtype)) return shadows.constant(real_of(dtype, literal));
  return shadows.constant(static_cast<float>(literal));
}

}  // namespace

ShadowRegisters::ShadowRegisters(const Run& run, Shadows& shadows)
    : run_(run), shadows_(shadows), fixed_(1) {
  fixed_[0].fill(Shadows::scalar);
  const std::vector<bool> varying = find_varying(run);
  int count = 0;
  for (size_t reg = 0; reg < varying.size(); ++reg) {
    const Register& spec = run.program.registers[reg];
    if (spec.literal) {
      rows_.push_back(~static_cast<int>(fixed_.size()));
      fixed_.emplace_back().fill(shadow_of_literal(shadows, spec.dtype, *spec.literal));
    } else {
      rows_.push_back(varying[reg] ? count++ : ~0);
    }
  }
  const Contract& contract = run.kernel.contract;
  for (size_t i = 0; i < run.program.arguments.size(); ++i) {
    const LaunchArgument& argument = run.program.launch.arguments[i];
    if (argument.kind != LaunchArgument::Kind::Scalar) continue;
    // A float counts as positive only if its sign is part of the case that is run.
    const ScalarParameter& scalar = contract.scalars[argument.index];
    if (!is_float(scalar.dtype) || !has_variable(contract, scalar) ||
        run.scope(scalar.variable()) <= 0)
      continue;
    rows_[run.program.arguments[i]] = ~static_cast<int>(fixed_.size());
    fixed_.emplace_back().fill(Shadows::positive_scalar);
  }
  for (int warp = 0; warp < run.warps_per_cluster(); ++warp) varying_.emplace_back(count);
}

void ShadowRegisters::move(const Warp& warp, const Regs& results, const Regs& sources,
                           int lane_mask) {
  moved_.resize(std::max(moved_.size(), sources.size()));
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!varies(results[i])) continue;
    const ShadowLanes& source = of(warp, sources[i]);
    moved_[i] = source;
    if (lane_mask == 0) continue;
    for (int lane = 0; lane < warp_size; ++lane) moved_[i][lane] = source[lane ^ lane_mask];
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (varies(results[i])) assign(of(warp, results[i]), moved_[i], warp.active);
  }
}

void ShadowRegisters::swap(const Warp& first, const Warp& second, const Regs& results,
                           const Regs& sources) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (!varies(results[i])) continue;
    std::tie(of(first, results[i]), of(second, results[i])) =
        std::pair(of(second, sources[i]), of(first, sources[i]));
  }
}

void ShadowRegisters::convert(const Warp& warp, Reg result, Reg operand) {
  const DType from = run_.dtype(operand);
  const DType to = run_.dtype(result);
  const ShadowLanes& source = of(warp, operand);
  ShadowLanes& target = of(warp, result);
  const bool widens = is_float(from) && to == DType::F32;
  if (widens) return assign(target, source, warp.active);
  const bool from_integer = !is_float(from);
  const bool to_float = is_float(to);
  for_each_bit(warp.active, [&](int lane) {
    Shadow shadow = source[lane];
    const Node& node = shadows_[shadow];
    const int64_t value = warp.registers[operand][lane];
    if (node.is_garbage() || shadow == Shadows::zero) {
      // Garbage spreads, and 0 is 0 in every type.
    } else if (from == DType::Bool && node.tag == no_fields) {
      shadow = shadows_.constant(static_cast<float>(value));
    } else if (node.is_constant()) {
      shadow = to_float ? shadows_.constant(round_to(to, node.constant())) : Shadows::scalar;
    } else if (shadow == Shadows::scalar && from_integer && to_float && value > 0) {
      shadow = Shadows::positive_scalar;
    }
    target[lane] = shadow;
  });
}

void ShadowRegisters::select(const Warp& warp, Reg result, Reg condition, Reg then, Reg otherwise) {
  need_defined(warp, condition, warp.active, "condition");
  const int64_t* taken = warp.registers[condition].data();
  const ShadowLanes& if_true = of(warp, then);
  const ShadowLanes& if_false = of(warp, otherwise);
  ShadowLanes& target = of(warp, result);
  for_each_bit(warp.active,
               [&](int lane) { target[lane] = taken[lane] != 0 ? if_true[lane] : if_false[lane]; });
}

void ShadowRegisters::apply(const Warp& warp, Function function, Reg result, Reg first,
                            Reg second) {
  const Shadow* left = of(warp, first).data();
  const Shadow* right = second == absent ? nullptr : of(warp, second).data();
  const bool by_integer = function == Function::Div && divides_by_integer(run_, warp.origin);
  const LaneMask by_zero = by_integer ? ~warp.where(second) : 0;
  ShadowLanes& target = of(warp, result);
  // Neighbouring lanes often hold the same constants, or copies of one element.
  std::pair<Shadow, Shadow> last = {Shadows::unassigned, Shadows::unassigned};
  Shadow shadow = Shadows::unassigned;
  for_each_bit(warp.active, [&](int lane) {
    std::pair operands = {left[lane], right != nullptr ? right[lane] : Shadows::zero};
    if (has_lane(by_zero, lane)) operands = {Shadows::scalar, Shadows::zero};
    if (operands != last) {
      last = operands;
      shadow = shadows_.apply(function, last.first, last.second, run_.dtype(first), warp.origin);
    }
    target[lane] = shadow;
  });
}

void ShadowRegisters::map(const Warp& warp, const Map& map) {
  for (size_t i = 0; i < map.results.size(); ++i) {
    const Reg result = map.results[i];
    const Reg first = map.operands[0][i];
    if (!varies(result)) continue;
    if (map.function == Function::Convert) {
      convert(warp, result, first);
    } else if (map.function == Function::Select) {
      select(warp, result, first, map.operands[1][i], map.operands[2][i]);
    } else {
      apply(warp, map.function, result, first,
            map.operands.size() > 1 ? map.operands[1][i] : absent);
    }
  }
}

void ShadowRegisters::need_defined(const Warp& warp, Reg reg, LaneMask lanes, const char* use) {
  if (!varies(reg)) return;
  const ShadowLanes& held = of(warp, reg);
  for_each_bit(lanes, [&](int lane) {
    if (!shadows_[held[lane]].is_garbage()) return;
    run_.fail(warp, lane, garbage_problem(run_, shadows_, held[lane], text("this {}", use)));
  });
}

}  // namespace pavo::sim
