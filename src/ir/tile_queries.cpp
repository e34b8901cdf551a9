#include "ir/tile_queries.h"

#include <algorithm>
#include <array>

#include "base/finding.h"
#include "base/overloaded.h"

namespace pavo::tile {
namespace {

struct OperandList {
  Values values;

  void add(ValueId value) {
    if (value != absent) values.push_back(value);
  }
  void add(const Values& several) { values.insert(values.end(), several.begin(), several.end()); }
  void add(const Elements& elements) { add(elements.memory.slot, elements.indices, elements.mask); }
  void add(const Box& box) { add(box.memory.slot, box.origin, box.stop); }
  template <typename... Parts>
    requires(sizeof...(Parts) > 1)
  void add(const Parts&... parts) {
    (add(parts), ...);
  }
};

}  // namespace

Values operands(const Op& op) {
  OperandList list;
  std::visit(Overloaded{
                 [&](const Map& x) { list.add(x.operands); },
                 [&](const Rearrange& x) { list.add(x.operand); },
                 [&](const Reduce& x) { list.add(x.operand); },
                 [&](const Scan& x) { list.add(x.operand); },
                 [&](const Mma& x) { list.add(x.left, x.right, x.accumulator); },
                 [&](const Load& x) { list.add(x.source, x.other); },
                 [&](const Store& x) { list.add(x.target, x.value); },
                 [&](const Atomic& x) { list.add(x.target, x.value); },
                 [&](const CopyAsync& x) { list.add(x.target, x.source); },
                 [&](const TmaLoad& x) { list.add(x.target, x.source, x.barrier.index); },
                 [&](const BarrierCall& x) { list.add(x.barrier.index, x.parity); },
                 [&](const Shuffle& x) { list.add(x.operand); },
                 [&](const Search& x) { list.add(x.position); },
                 [&](const Skip& x) { list.add(x.condition); },
                 [&](const TmaStore& x) { list.add(x.target, x.source); },
                 [&](const Wgmma& x) {
                   std::visit([&](const auto& left) { list.add(left); }, x.left);
                   list.add(x.right, x.accumulator);
                 },
                 [&](const For& x) { list.add(x.start, x.stop, x.step, x.initial); },
                 [&](const If& x) { list.add(x.condition); },
                 [&](const Require& x) { list.add(x.value, x.low, x.high, x.mask); },
                 [&](const AssertTags& x) {
                   list.add(x.operands);
                   for (const AssertTags::Capture& capture : x.captures) list.add(capture.value);
                 },
                 [&](const Print& x) { list.add(x.values); },
                 [](const auto&) {},
             },
             op.action);
  return list.values;
}

std::string_view name(PipeAction action) {
  constexpr std::array<std::string_view, 4> names = {"acquire", "commit", "wait", "release"};
  return names.at(static_cast<size_t>(action));
}

bool is_arithmetic(const Action& action) {
  return std::holds_alternative<Constant>(action) || std::holds_alternative<Dimension>(action) ||
         std::holds_alternative<ScalarArgument>(action) || std::holds_alternative<Map>(action) ||
         std::holds_alternative<Require>(action);
}

std::vector<Memory> memories_of(const Op& op) {
  if (const auto* x = op.as<Load>()) return {x->source.memory};
  if (const auto* x = op.as<Store>()) return {x->target.memory};
  if (const auto* x = op.as<Atomic>()) return {x->target.memory};
  if (const auto* x = op.as<CopyAsync>()) return {x->target.memory, x->source.memory};
  if (const auto* x = op.as<TmaLoad>()) return {x->target.memory, x->source.memory};
  if (const auto* x = op.as<TmaStore>()) return {x->target.memory, x->source.memory};
  const auto* x = op.as<Wgmma>();
  if (x == nullptr) return {};
  const auto* left = std::get_if<Box>(&x->left);
  return {x->right.memory, left != nullptr ? left->memory : x->right.memory};
}

bool touches_tensor(const Kernel& kernel, int tensor) {
  return std::ranges::any_of(kernel.ops, [&](const Op& op) {
    return std::ranges::any_of(memories_of(op), [&](const Memory& memory) {
      return memory.space == Space::Global && memory.index == tensor;
    });
  });
}

std::optional<int> written_tensor(const Op& op) {
  if (!op.as<Store>() && !op.as<Atomic>() && !op.as<TmaStore>()) return std::nullopt;
  const Memory target = memories_of(op).front();
  return target.space == Space::Global ? std::optional(target.index) : std::nullopt;
}

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Exprs broadcast_coordinates(const Shape& shape, const Exprs& coordinates) {
  expect(shape.empty() || shape.size() == coordinates.size(), "operands must have one rank");
  Exprs result;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result.push_back(shape[axis] == 1 ? Expr(0) : coordinates[axis]);
  }
  return result;
}

Exprs operand_coordinates(const Rearrange& rearrange, const Exprs& coordinates) {
  Exprs result;
  for (const Rearrange::Axis& axis : rearrange.axes) {
    result.push_back(axis.from == absent ? Expr(axis.offset)
                                         : coordinates.at(axis.from) + axis.offset);
  }
  return result;
}

Expr convert_integer(const Expr& value, DType /*from*/, DType to) {
  if (to == DType::Bool) return !!value;
  const Interval range = range_of(to);
  if (!range.bounded() || value.range().within(range.low, range.high)) return value;
  return (value - range.low) % (range.high - range.low + 1) + range.low;
}

DType dtype_of(const Kernel& kernel, const Memory& memory) {
  return memory.space == Space::Global ? kernel.contract.tensors.at(memory.index).dtype
                                       : kernel.buffers.at(memory.index).dtype;
}

const std::string& name_of(const Kernel& kernel, const Memory& memory) {
  return memory.space == Space::Global ? kernel.contract.tensors.at(memory.index).name
                                       : kernel.buffers.at(memory.index).name;
}

Exprs shape_of(const Kernel& kernel, const Memory& memory) {
  if (memory.space == Space::Global) return kernel.contract.tensors.at(memory.index).shape;
  const Shape& shape = kernel.buffers.at(memory.index).shape;
  return {shape.begin(), shape.end()};
}

OpId role_of(const Kernel& kernel, OpId op) {
  OpId at = kernel.op(op).parent;
  while (at != absent && kernel.op(at).as<Role>() == nullptr) at = kernel.op(at).parent;
  return at;
}

std::vector<OpId> roles(const Kernel& kernel) {
  std::vector<OpId> found;
  for (const OpId id : kernel.op(kernel.grid).regions[0].ops) {
    if (kernel.op(id).as<Role>() != nullptr) found.push_back(id);
  }
  return found;
}

Team team_of(const Kernel& kernel, OpId role, int lanes) {
  const auto padded = [&](int warps) { return (warps * warp_size + lanes - 1) / lanes * lanes; };
  if (role == absent && lanes == warp_size) return {.threads = kernel.warps * warp_size};
  int first = 0;
  for (const OpId id : roles(kernel)) {
    const Role& spec = *kernel.op(id).as<Role>();
    if (id == role) return {first, padded(spec.warps), spec.copies, spec.alternate};
    first += padded(spec.warps) * spec.copies;
  }
  expect(role == absent, "team_of needs a role");
  return {.threads = std::max(first, padded(kernel.warps))};
}

int multicast_axis(const Kernel& kernel, int pipe) {
  for (const Op& op : kernel.ops) {
    const auto* load = op.as<TmaLoad>();
    if (load != nullptr && load->multicast != absent &&
        kernel.buffers.at(load->target.memory.index).pipe == pipe) {
      return load->multicast;
    }
  }
  return absent;
}

}  // namespace pavo::tile
