#include "search/estimate.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/overloaded.h"
#include "ir/tile_queries.h"

namespace pavo::search {
namespace {

using namespace tile;

// The chip, and what one of its processors does in a clock cycle.
constexpr double processors = 132;
constexpr double cycles_per_microsecond = 1700;
constexpr double memory_bytes_per_microsecond = 3e6;
constexpr double wgmma_flops = 3400;
constexpr double mma_flops = 2200;
constexpr double cache_bytes = 32;
constexpr double lanes = 128;
constexpr double load_latency = 800;
constexpr double most_resident_blocks = 32;

/// In cycles of one processor.
struct Cost {
  double tensor = 0;
  double memory = 0;
  double arithmetic = 0;
  double waiting = 0;

  void add(const Cost& other, double times) {
    tensor += times * other.tensor;
    memory += times * other.memory;
    arithmetic += times * other.arithmetic;
    waiting += times * other.waiting;
  }
};

int64_t value_of(const Expr& expr, const NamedIntegers& integers) {
  return evaluate(expr, [&](const Expr& leaf, const std::vector<int64_t>&) {
    for (const auto& [name, value] : integers) {
      if (name == leaf.name()) return value;
    }
    return int64_t{0};
  });
}

double count(const Shape& shape) { return static_cast<double>(element_count(shape)); }

class ItemWalk {
 public:
  ItemWalk(const Kernel& kernel, const NamedIntegers& integers)
      : kernel_(kernel), integers_(integers), known_(kernel.values.size()) {
    for (const Op& op : kernel.ops) {
      if (const auto* wait = op.as<CopyWait>())
        copy_depth_ = std::max(copy_depth_, wait->pending + 1);
    }
  }

  /// The loads of one region are in flight together, so only the longest wait counts.
  Cost walk(const Region& region) {
    Cost cost;
    double longest_wait = 0;
    for (const OpId id : region.ops) {
      const Op& op = kernel_.op(id);
      note_value(op);
      if (!op.regions.empty()) {
        cost.add(control(op), 1);
        continue;
      }
      Cost own = simple(op);
      longest_wait = std::max(longest_wait, std::exchange(own.waiting, 0));
      cost.add(own, 1);
    }
    cost.waiting += longest_wait;
    return cost;
  }

 private:
  void note_value(const Op& op) {
    if (op.results.size() != 1 || is_float(kernel_.value(op.results[0]).dtype)) return;
    std::optional<int64_t>& result = known_[op.results[0]];
    if (const auto* constant = op.as<Constant>()) result = constant->integer;
    if (const auto* dimension = op.as<Dimension>()) result = value_of(dimension->extent, integers_);
    if (op.as<ThreadId>() != nullptr) result = 0;
    if (const auto* scalar = op.as<ScalarArgument>()) {
      result = value_of(kernel_.contract.scalars[scalar->index].variable(), integers_);
    }
    const auto* map = op.as<Map>();
    if (map == nullptr) return;
    Exprs operands;
    for (const ValueId operand : map->operands) {
      if (!known_[operand]) return;
      operands.emplace_back(*known_[operand]);
    }
    const bool on_bools = kernel_.value(map->operands.back()).dtype == DType::Bool;
    const Expr value = apply(map->function, operands, on_bools).value_or(operands[0]);
    if (value.is_constant()) result = value.value();
  }

  Cost control(const Op& op) {
    const Region& body = op.regions[0];
    double times = 1;
    if (const auto* loop = op.as<For>()) {
      if (known_[loop->start] && known_[loop->stop] && known_[loop->step]) {
        const int64_t trips = std::max<int64_t>(
            0, ceil_div(*known_[loop->stop] - *known_[loop->start], *known_[loop->step]));
        known_[body.arguments[0]] = *known_[loop->start] + trips / 2 * *known_[loop->step];
        times = static_cast<double>(trips);
      }
    } else if (const auto* branch = op.as<If>()) {
      return walk(op.regions[known_[branch->condition] == 0 ? 1 : 0]);
    } else if (const auto* grid = op.as<Grid>()) {
      for (size_t axis = 0; axis < grid->extents.size(); ++axis) {
        known_[body.arguments[axis]] = value_of(grid->extents[axis], integers_) / 2;
      }
    } else if (const auto* role = op.as<Role>()) {
      known_[body.arguments[0]] = 0;
      times = role->alternate ? 1 : role->copies;
    }
    Cost total;
    total.add(walk(body), times);
    return total;
  }

  Cost transfer(const Op& op, const Memory& memory, const Shape& shape, double depth) const {
    const double elements = count(shape) * (op.per_thread ? 32 * kernel_.warps : 1);
    const double bytes = elements * size_in_bytes(dtype_of(kernel_, memory));
    if (memory.space == Space::Shared) return {.arithmetic = bytes / lanes};
    return {.memory = bytes / cache_bytes, .waiting = depth > 0 ? load_latency / depth : 0};
  }

  Cost tma_load(const Op& op, const TmaLoad& load) const {
    const int pipe = kernel_.buffers[load.target.memory.index].pipe;
    const int depth = pipe == absent ? 1 : kernel_.pipes[pipe].stages - 1;
    Cost cost = transfer(op, load.source.memory, load.source.shape, std::max(depth, 1));
    if (load.multicast != absent) {
      cost.memory /=
          static_cast<double>(kernel_.op(kernel_.grid).as<Grid>()->cluster[load.multicast]);
    }
    return cost;
  }

  Cost simple(const Op& op) const {
    const Shape none;
    const Shape& shape = op.results.empty() ? none : kernel_.value(op.results[0]).shape;
    const auto product = [&](int64_t depth, double rate) {
      return Cost{.tensor = 2 * count(shape) * static_cast<double>(depth) / rate};
    };
    const auto elementwise = [&](const Shape& of) { return Cost{.arithmetic = count(of) / lanes}; };
    return std::visit(
        Overloaded{
            [&](const Mma& mma) { return product(kernel_.value(mma.right).shape[0], mma_flops); },
            [&](const Wgmma& mma) { return product(mma.right.shape[0], wgmma_flops); },
            [&](const Map&) { return elementwise(shape); },
            [&](const Reduce& reduce) { return elementwise(kernel_.value(reduce.operand).shape); },
            [&](const Load& load) { return transfer(op, load.source.memory, shape, 1); },
            [&](const Store& store) { return transfer(op, store.target.memory, store.shape, 0); },
            [&](const CopyAsync& copy) {
              return transfer(op, copy.source.memory, copy.shape, copy_depth_);
            },
            [&](const TmaLoad& load) { return tma_load(op, load); },
            [&](const TmaStore& store) {
              return transfer(op, store.target.memory, store.target.shape, 0);
            },
            [](const auto&) { return Cost{}; }},
        op.action);
  }

  const Kernel& kernel_;
  const NamedIntegers& integers_;
  std::vector<std::optional<int64_t>> known_;
  int copy_depth_ = 1;
};

double resident_blocks(const Kernel& kernel, const Launch& launch, const Target& target) {
  double largest_tile = 0;
  for (const Op& op : kernel.ops) {
    if (op.as<Mma>() == nullptr && op.as<Wgmma>() == nullptr && op.as<Load>() == nullptr) continue;
    largest_tile = std::max(largest_tile, count(kernel.value(op.results[0]).shape));
  }
  // The largest tile, half as much again for its neighbours, and addresses.
  const double registers = 1.5 * largest_tile + 32.0 * launch.threads;
  const double shared = static_cast<double>(launch.shared_bytes) + 1024;
  const double blocks = std::min({most_resident_blocks, target.registers_per_processor / registers,
                                  static_cast<double>(target.shared_bytes_per_processor) / shared,
                                  1.0 * target.max_threads_per_processor / launch.threads});
  return std::max(1.0, std::floor(blocks));
}

}  // namespace

double estimate_microseconds(const Kernel& kernel, const Launch& launch, const Target& target,
                             const NamedIntegers& integers) {
  const Cost item = ItemWalk(kernel, integers).walk(kernel.body);
  const double items = static_cast<double>(value_of(launch.work, integers)) * launch.cluster;
  const double items_each = std::ceil(items / processors);
  const double waves = std::ceil(items_each / resident_blocks(kernel, launch, target));
  double tensor_bytes = 0;
  for (const TensorParameter& tensor : kernel.contract.tensors) {
    double bytes = size_in_bytes(tensor.dtype);
    for (const Expr& extent : tensor.shape)
      bytes *= static_cast<double>(value_of(extent, integers));
    tensor_bytes += bytes;
  }
  // The units overlap, but never perfectly: the busiest dominates and the others still count.
  const double busy = items_each * std::hypot(item.tensor, item.memory, item.arithmetic);
  return std::hypot(busy / cycles_per_microsecond, waves * item.waiting / cycles_per_microsecond,
                    tensor_bytes / memory_bytes_per_microsecond);
}

}  // namespace pavo::search
