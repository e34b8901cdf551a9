#include "search/estimate.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "ir/tile_queries.h"
#include "lower/resources.h"
#include "search/work.h"

namespace pavo::search {
namespace {

using namespace tile;

// The chip, and what one of its processors does in a clock cycle.
constexpr double processors = 132;
constexpr double cycles_per_microsecond = 1450;  ///< At the power limit.
constexpr double memory_bytes_per_microsecond = 3e6;
constexpr double wgmma_flops = 3700;
constexpr double mma_flops = 2000;
constexpr double cache_bytes = 48;
constexpr double stored_bytes = 32;
constexpr double shared_bytes = 128;
constexpr double lanes = 128;
constexpr double special_lanes = 32;
constexpr double load_latency = 800;
constexpr double spilling_factor = 1.6;
constexpr double block_start_cycles = 60;
constexpr double most_resident_blocks = 32;
constexpr double most_bytes_in_flight = 128;  ///< Of one thread.

double count(const Shape& shape) { return static_cast<double>(element_count(shape)); }

/// What an operation moves to or from one memory.
struct Transfer {
  Memory memory;
  double bytes = 0;
  bool is_load = false;
};

std::optional<Transfer> transfer_of(const Kernel& kernel, const Op& op) {
  const auto of = [&](const Memory& memory, const Shape& shape, bool is_load) {
    const double threads = op.per_thread ? 32 * kernel.warps : 1;
    return Transfer{memory, count(shape) * threads * size_in_bytes(dtype_of(kernel, memory)),
                    is_load};
  };
  if (const auto* load = op.as<Load>())
    return of(load->source.memory, kernel.value(op.results[0]).shape, true);
  if (const auto* store = op.as<Store>()) return of(store->target.memory, store->shape, false);
  if (const auto* atomic = op.as<Atomic>()) return of(atomic->target.memory, atomic->shape, false);
  if (const auto* copy = op.as<CopyAsync>()) return of(copy->source.memory, copy->shape, true);
  if (const auto* load = op.as<TmaLoad>()) return of(load->source.memory, load->source.shape, true);
  if (const auto* store = op.as<TmaStore>())
    return of(store->target.memory, store->target.shape, false);
  return std::nullopt;
}

/// In 16-bit factors' worth.
double flops_of(const Kernel& kernel, const Op& op) {
  const auto* mma = op.as<Mma>();
  const auto* wgmma = op.as<Wgmma>();
  if (mma == nullptr && wgmma == nullptr) return 0;
  const int64_t depth = mma != nullptr ? kernel.value(mma->right).shape[0] : wgmma->right.shape[0];
  const DType factor =
      mma != nullptr ? kernel.value(mma->right).dtype : dtype_of(kernel, wgmma->right.memory);
  return count(kernel.value(op.results[0]).shape) * static_cast<double>(depth) *
         size_in_bytes(factor);
}

/// The values that only assertions read, which the device never computes.
std::vector<bool> ghosts_of(const Kernel& kernel) {
  std::vector<bool> is_ghost(kernel.values.size(), true);
  for (const Op& op : kernel.ops) {
    for (const Region& region : op.regions) {
      for (const ValueId yielded : region.yields) is_ghost[yielded] = false;
    }
    if (op.as<AssertTags>() != nullptr) continue;
    for (const ValueId operand : operands(op)) is_ghost[operand] = false;
  }
  return is_ghost;
}

/// The role that issues wgmma, unless its copies take turns. Outside its loops, the tensor cores
/// wait for it.
std::optional<OpId> lone_multiplier(const Kernel& kernel) {
  for (OpId id = 0; id < std::ssize(kernel.ops); ++id) {
    if (kernel.op(id).as<Wgmma>() == nullptr) continue;
    const OpId role = role_of(kernel, id);
    if (role != absent && !team_of(kernel, role).alternate) return role;
  }
  return {};
}

/// An average item, in cycles of one processor.
class ItemCost {
 public:
  ItemCost(const Kernel& kernel, const NamedIntegers& integers)
      : kernel_(kernel), is_ghost_(ghosts_of(kernel)) {
    for (const Op& op : kernel.ops) {
      if (const auto* wait = op.as<CopyWait>())
        copy_depth_ = std::max(copy_depth_, wait->pending + 1);
    }
    const std::optional<OpId> role = lone_multiplier(kernel);
    for_each_execution(kernel, integers, [&](const Execution& each) {
      const double before = arithmetic;
      add(each.op, each.times);
      if (each.op.parent != role) return;
      const auto* store = each.op.as<Store>();
      if (store != nullptr && store->target.memory.space == Space::Global)
        tensor += each.times * transfer_of(kernel, each.op)->bytes / stored_bytes;
      tensor += arithmetic - before;
    });
  }

  /// The loads of one region are in flight together, so only the longest wait counts.
  double waiting() const {
    double total = 0;
    for (const auto& [region, wait] : waits_) total += wait;
    return total;
  }

  double tensor = 0;
  double memory = 0;
  double shared = 0;
  double arithmetic = 0;

 private:
  void add(const Op& op, double times) {
    if (!op.results.empty() && is_ghost_[op.results[0]]) return;
    const double threads = op.per_thread ? 32 * kernel_.warps : 1;
    if (const auto transfer = transfer_of(kernel_, op)) {
      add_transfer(op, *transfer, times);
    } else if (const auto* wgmma = op.as<Wgmma>()) {
      tensor += times * flops_of(kernel_, op) / wgmma_flops;
      // Each 64 rows read all of the right factor.
      const double rows = kernel_.value(op.results[0]).shape[0];
      const double left =
          std::holds_alternative<Box>(wgmma->left) ? rows * wgmma->right.shape[0] : 0;
      const double elements = rows / 64 * count(wgmma->right.shape) + left;
      shared +=
          times * elements * size_in_bytes(dtype_of(kernel_, wgmma->right.memory)) / shared_bytes;
    } else if (op.as<Mma>() != nullptr) {
      tensor += times * flops_of(kernel_, op) / mma_flops;
    } else if (const auto* reduce = op.as<Reduce>()) {
      arithmetic += times * count(kernel_.value(reduce->operand).shape) / lanes;
    } else if (const auto* map = op.as<Map>()) {
      const Value& result = kernel_.value(op.results[0]);
      const double steps = map->function == Function::Exp    ? 1 / lanes + 1 / special_lanes
                           : map->function == Function::Exp2 ? 1 / special_lanes
                                                             : 1 / lanes;
      if (is_float(result.dtype)) arithmetic += times * threads * count(result.shape) * steps;
    }
  }

  void add_transfer(const Op& op, const Transfer& transfer, double times) {
    if (transfer.memory.space == Space::Shared) {
      shared += times * transfer.bytes / shared_bytes;
      return;
    }
    const auto* tma = op.as<TmaLoad>();
    const auto* copy = op.as<CopyAsync>();
    const bool is_shared_out = tma != nullptr && tma->multicast != absent;
    const double partners =
        is_shared_out ? kernel_.op(kernel_.grid).as<Grid>()->cluster[tma->multicast] : 1;
    memory += times * transfer.bytes / cache_bytes / partners;
    // Threads that move data also compute its addresses and masks.
    if (tma == nullptr && op.as<TmaStore>() == nullptr)
      arithmetic += times * transfer.bytes / 4 / lanes;
    if (!transfer.is_load) return;

    double depth = copy != nullptr ? copy_depth_ : 1;
    if (tma != nullptr || copy != nullptr) {
      const int pipe =
          kernel_.buffers[(tma != nullptr ? tma->target.memory : copy->target.memory).index].pipe;
      if (pipe != absent) depth = kernel_.pipes[pipe].stages - 0.5;
    } else {
      depth = std::min(1.0, most_bytes_in_flight * 32 * kernel_.warps / transfer.bytes);
    }
    waits_[op.parent] = std::max(waits_[op.parent], times * load_latency / depth);
  }

  const Kernel& kernel_;
  std::vector<bool> is_ghost_;
  int copy_depth_ = 1;
  std::map<OpId, double> waits_;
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

/// The longer the formula that a role applies to its whole tile, the more registers ptxas uses.
double for_epilogue(const Kernel& kernel, OpId role, double elements) {
  double registers = 0;
  for (const Op& op : kernel.ops) {
    const auto* map = op.as<Map>();
    if (role == absent || op.parent != role || map == nullptr) continue;
    const Value& result = kernel.value(op.results[0]);
    const bool is_long = map->function == Function::Div || map->function == Function::Tanh ||
                         map->function == Function::Erf || map->function == Function::Log;
    if (is_float(result.dtype) && count(result.shape) == elements) registers += is_long ? 8 : 2;
  }
  return std::min(registers, 32.0);
}

/// Whether the tiles that a loop carries, and a product beside them, overflow a thread's registers.
bool spills(const Kernel& kernel, const Target& target) {
  constexpr double for_addresses = 24;
  for (OpId id = 0; id < std::ssize(kernel.ops); ++id) {
    const Op& loop = kernel.op(id);
    if (loop.as<For>() == nullptr) continue;
    double words = 0;
    for (const ValueId carried : loop.results) {
      words += count(kernel.value(carried).shape) *
               std::min(4, size_in_bytes(kernel.value(carried).dtype)) / 4;
    }
    for (const OpId inner : loop.regions[0].ops) {
      const auto* mma = kernel.op(inner).as<Mma>();
      const auto* wgmma = kernel.op(inner).as<Wgmma>();
      const bool is_new =
          wgmma != nullptr
              ? wgmma->accumulator == absent
              : mma != nullptr && kernel.definer(mma->accumulator).as<Constant>() != nullptr;
      if (is_new) words += count(kernel.value(kernel.op(inner).results[0]).shape);
    }
    const OpId role = role_of(kernel, id);
    if (words / team_of(kernel, role).threads + for_addresses + for_epilogue(kernel, role, words) >
        lowering::registers_of(kernel, target, role))
      return true;
  }
  return false;
}

double size_of(const TensorParameter& tensor, const NamedIntegers& integers) {
  double bytes = size_in_bytes(tensor.dtype);
  for (const Expr& extent : tensor.shape) bytes *= static_cast<double>(value_of(extent, integers));
  return bytes;
}

}  // namespace

Estimate estimate(const Kernel& kernel, const Launch& launch, const Target& target,
                  const NamedIntegers& integers) {
  const ItemCost item(kernel, integers);
  const double items_each = std::ceil(item_count(kernel, integers) / processors);
  const double waves = std::ceil(items_each / resident_blocks(kernel, launch, target));
  const double starts = launch.persistent ? 1 : items_each;
  const double from_memory =
      demand_of(kernel, integers).bytes / memory_bytes_per_microsecond * cycles_per_microsecond;
  const std::pair<double, std::string_view> limits[] = {
      {items_each * item.tensor, "tensor cores"},
      {items_each * item.memory, "memory traffic"},
      {items_each * item.shared, "memory traffic"},
      {from_memory, "memory traffic"},
      {items_each * item.arithmetic, "arithmetic"},
      {waves * item.waiting() + starts * block_start_cycles, "latency"},
  };
  // The units overlap, but never perfectly: the busiest dominates and the others still count.
  constexpr double sharpness = 3;
  double sum = 0;
  for (const auto& [cycles, name] : limits) sum += std::pow(cycles, sharpness);
  const double slowing = spills(kernel, target) ? spilling_factor : 1;
  return {slowing * std::pow(sum, 1 / sharpness) / cycles_per_microsecond,
          std::ranges::max(limits).second};
}

double Demand::roofline_microseconds(const Peaks& peaks) const {
  return std::max(flops / peaks.flops_per_microsecond, bytes / peaks.bytes_per_microsecond);
}

Demand demand_of(const Kernel& kernel, const NamedIntegers& integers) {
  const double items = item_count(kernel, integers);
  Demand demand;
  std::vector<double> moved(kernel.contract.tensors.size());
  for_each_execution(kernel, integers, [&](const Execution& each) {
    if (!each.is_certain) return;
    demand.flops += items * each.times * flops_of(kernel, each.op);
    const std::optional<Transfer> transfer = transfer_of(kernel, each.op);
    if (transfer && transfer->memory.space == Space::Global) {
      moved[transfer->memory.index] += items * each.times * transfer->bytes;
    }
  });
  for (size_t i = 0; i < moved.size(); ++i) {
    const TensorParameter& tensor = kernel.contract.tensors[i];
    const double size = size_of(tensor, integers);
    demand.bytes += tensor.access == Access::Out ? size : std::min(size, moved[i]);
  }
  return demand;
}

double output_bytes(const Contract& contract, const NamedIntegers& integers) {
  double bytes = 0;
  for (const TensorParameter& tensor : contract.tensors) {
    if (tensor.access == Access::Out) bytes += size_of(tensor, integers);
  }
  return bytes;
}

}  // namespace pavo::search
