#include "advice/budgets.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "ir/tile_queries.h"
#include "lower/resources.h"

namespace pavo::advice {
namespace {

using namespace tile;

constexpr int register_bytes = 4;
/// For addresses, counters and temporaries.
constexpr int64_t spare_registers = 16;

/// Two for each of a processor's four schedulers.
constexpr int64_t few_warps = 8;
/// A saving of up to this share of the shared memory is worth suggesting.
constexpr int64_t small_share = 8;

/// For each operation, the first one after it and everything in its regions.
std::vector<OpId> successors(const Kernel& kernel) {
  std::vector<OpId> after(kernel.ops.size());
  for (auto id = static_cast<OpId>(kernel.ops.size()) - 1; id >= 0; --id) {
    after[id] = std::max(after[id], id + 1);
    const OpId parent = kernel.op(id).parent;
    if (parent != absent) after[parent] = std::max(after[parent], after[id]);
  }
  return after;
}

/// For each value, the last operation that needs it. Views of a tile keep the tile itself alive.
std::vector<OpId> last_uses(const Kernel& kernel, const std::vector<OpId>& after) {
  std::vector<OpId> last(kernel.values.size(), absent);
  const auto use = [&](ValueId value, OpId at, OpId inside) {
    while (const auto* view = kernel.definer(value).as<Rearrange>()) value = view->operand;
    for (; inside != absent && inside > kernel.value(value).definer;
         inside = kernel.op(inside).parent) {
      if (kernel.op(inside).as<For>() != nullptr) at = after[inside];
    }
    last[value] = std::max(last[value], at);
  };
  for (OpId id = 0; id < std::ssize(kernel.ops); ++id) {
    const Op& op = kernel.op(id);
    if (op.as<AssertTags>() != nullptr) continue;
    for (const ValueId value : operands(op)) use(value, id, op.parent);
    for (const Region& region : op.regions) {
      if (region.ops.empty()) continue;
      for (const ValueId value : region.yields) use(value, after[region.ops.back()], id);
    }
  }
  return last;
}

struct Pressure {
  int64_t registers = 0;
  OpId op = absent;
};

/// For each role, the most registers a thread needs for tiles of floats that are live together.
/// Index tiles are left out, since they are mostly recomputed or folded into addresses.
std::map<OpId, Pressure> peak_pressures(const Kernel& kernel) {
  const std::vector<OpId> after = successors(kernel);
  const std::vector<OpId> last = last_uses(kernel, after);
  std::vector<int64_t> change(kernel.ops.size() + 2);
  for (ValueId id = 0; id < std::ssize(kernel.values); ++id) {
    const Value& value = kernel.value(id);
    const Op& definer = kernel.definer(id);
    if (!is_float(value.dtype) || definer.as<Constant>() || definer.as<Rearrange>()) continue;
    const bool is_result = std::count(definer.results.begin(), definer.results.end(), id) > 0;
    const OpId first = is_result && !definer.regions.empty() ? after[value.definer] : value.definer;
    if (last[id] <= first) continue;
    const int threads = team_of(kernel, role_of(kernel, value.definer)).threads;
    const int64_t words =
        element_count(value.shape) * size_in_bytes(value.dtype) / register_bytes / threads;
    change[first] += words;
    change[last[id]] -= words;
  }
  std::map<OpId, Pressure> peaks;
  int64_t live = 0;
  for (OpId id = 0; id < std::ssize(kernel.ops); ++id) {
    live += change[id];
    Pressure& peak = peaks[role_of(kernel, id)];
    if (live > peak.registers) peak = {live, id};
  }
  return peaks;
}

Span largest_buffer(const Kernel& kernel) {
  Span span = kernel.span;
  int64_t most = 0;
  for (const Buffer& buffer : kernel.buffers) {
    const int64_t stages = buffer.pipe == absent ? 1 : kernel.pipes[buffer.pipe].stages;
    const int64_t bytes = stages * element_count(buffer.shape) * size_in_bytes(buffer.dtype);
    if (bytes > most) span = buffer.span;
    most = std::max(most, bytes);
  }
  return span;
}

void advise_on_occupancy(const Kernel& kernel, const Launch& launch, const Target& target,
                         const Pressure& pressure, std::vector<Finding>& advice) {
  if (launch.shared_bytes == 0) return;
  const int64_t footprint = launch.shared_bytes + target.reserved_shared_bytes;
  const int64_t registers =
      std::min<int64_t>(pressure.registers + spare_registers, target.max_registers_per_thread);
  const int64_t by_shared = std::max<int64_t>(1, target.shared_bytes_per_processor / footprint);
  const int64_t by_others =
      std::min<int64_t>(target.max_threads_per_processor / launch.threads,
                        target.registers_per_processor / (registers * launch.threads));
  if (by_shared >= by_others) return;
  const int64_t excess = footprint - target.shared_bytes_per_processor / (by_shared + 1);
  const std::string hint = text("with {} bytes fewer, {} blocks would fit", excess, by_shared + 1);
  if (by_shared * kernel.warps < few_warps) {
    advice.push_back(
        {FindingKind::Resource, largest_buffer(kernel),
         text("low occupancy: {} bytes of shared memory a block leave each processor {} "
              "warp(s) to hide latency with",
              launch.shared_bytes, by_shared * kernel.warps),
         "use more warps or smaller buffers: " + hint});
  } else if (by_shared < 3 && excess * small_share <= launch.shared_bytes) {
    advice.push_back({FindingKind::Resource, largest_buffer(kernel),
                      text("shared memory: at {} bytes, only {} block(s) fit on a processor",
                           launch.shared_bytes, by_shared),
                      hint});
  }
}

}  // namespace

std::vector<Finding> on_budgets(const Kernel& kernel, const thread::Program& program,
                                const Target& target) {
  std::vector<Finding> advice;
  std::map<OpId, Pressure> peaks = peak_pressures(kernel);
  for (const auto& [role, peak] : peaks) {
    const int budget = lowering::registers_of(kernel, target, role);
    if (peak.op == absent || peak.registers + spare_registers <= budget) continue;
    advice.push_back(
        {FindingKind::Resource, kernel.op(peak.op).span,
         text("registers: the tiles that are live here take about {} of a thread's {}, "
              "so it may spill",
              peak.registers, budget),
         role == absent ? "use smaller tiles or more warps"
                        : "use smaller tiles, more warps, or more `registers`"});
  }
  // Roles hide latency with their pipes, and are meant to have a processor to themselves.
  if (roles(kernel).empty())
    advise_on_occupancy(kernel, program.launch, target, peaks[absent], advice);
  return advice;
}

}  // namespace pavo::advice
