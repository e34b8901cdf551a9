#include "lower/resources.h"

#include <algorithm>

#include "base/text.h"
#include "ir/tile_queries.h"

namespace pavo::lowering {
namespace {

constexpr int register_unit = 8;
constexpr int fewest_registers = 24;
constexpr const char* fnuz_hint = "it is AMD's encoding: use --target gfx942, or f8e4m3 or f8e5m2";

[[noreturn]] void fail(const Span& span, std::string message, std::string hint) {
  throw UserError(FindingKind::Resource, span, std::move(message), std::move(hint));
}

void check_instructions(const tile::Kernel& kernel, const Target& target) {
  const std::string hint = text("compile for {}", default_target().name);
  for (const tile::Op& op : kernel.ops) {
    const bool tma = op.as<tile::TmaLoad>() != nullptr || op.as<tile::TmaStore>() != nullptr ||
                     op.as<tile::TmaStoreWait>() != nullptr;
    if (tma && !target.has_tma) {
      fail(op.span, text("{} has no TMA", target.name), hint + ", or use `pv.copy_async`");
    }
    const bool wgmma = op.as<tile::Wgmma>() != nullptr || op.as<tile::WgmmaWait>() != nullptr;
    if (wgmma && !target.has_wgmma) {
      fail(op.span, text("{} has no wgmma", target.name), hint + ", or use `pv.mma`");
    }
    const auto* mma = op.as<tile::Mma>();
    if (mma != nullptr && is_fnuz(kernel.value(mma->left).dtype) && !target.has_fnuz)
      fail(op.span, text("{} cannot multiply {}", target.name, name(kernel.value(mma->left).dtype)),
           fnuz_hint);
    const auto* map = op.as<tile::Map>();
    if (map == nullptr || map->function == Function::Select) continue;
    for (const tile::ValueId value : {op.results[0], map->operands[0]}) {
      const DType dtype = kernel.value(value).dtype;
      if (is_fnuz(dtype) && !target.has_fnuz) {
        fail(op.span, text("{} cannot convert {}", target.name, name(dtype)), fnuz_hint);
      }
      if (is_fp8(dtype) && !target.has_fp8)
        fail(op.span, text("{} cannot convert 8-bit floats", target.name), hint);
    }
  }
  if (!kernel.barriers.empty() && !target.has_barrier_hardware) {
    fail(kernel.barriers[0].span, text("{} has no mbarriers or named barriers", target.name),
         hint + ", or use `pv.pipe` and `pv.sync`");
  }
}

void check_waves(const tile::Kernel& kernel, const Target& target) {
  if (lanes_of(kernel, target) == target.wave_size) return;
  for (const tile::Op& op : kernel.ops) {
    if (op.as<tile::Mma>() == nullptr && op.as<tile::Role>() == nullptr) continue;
    fail(op.span,
         text("on {}, products and roles need whole waves of {} threads", target.name,
              target.wave_size),
         "use even numbers of warps: a kernel with `pv.thread_id`, `pv.shuffle_xor` or "
         "`pv.with_layout` is not padded");
  }
}

void check_registers(const tile::Kernel& kernel, const Target& target) {
  const int threads = kernel.warps * target.warp_size;
  const int available = registers_at_launch(kernel, target) * threads;
  int total = 0;
  std::vector<std::string> shares;
  Span last;
  for (const tile::OpId id : tile::roles(kernel)) {
    const tile::Op& op = kernel.op(id);
    const tile::Role& role = *op.as<tile::Role>();
    if (role.registers != 0) {
      last = op.span;
      if (role.registers % register_unit != 0 || role.registers < fewest_registers ||
          role.registers > target.max_registers_per_thread + 1) {
        fail(op.span, text("a role cannot have {} registers", role.registers),
             text("use a multiple of {} from {} to {}", register_unit, fewest_registers,
                  target.max_registers_per_thread + 1));
      }
    }
    if (!trades_registers(kernel, target)) continue;
    if (role.warps * role.copies % 4 != 0) {
      fail(op.span,
           text("registers are traded by whole warpgroups, but role `{}` has {} warp(s)", role.name,
                role.warps * role.copies),
           "give every role a multiple of 4 warps, or leave out `registers`");
    }
    const int members = role.warps * role.copies * target.warp_size;
    total += members * registers_of(kernel, target, id);
    shares.push_back(
        text("{} x {} for `{}`", members, registers_of(kernel, target, id), role.name));
  }
  if (total > available) {
    fail(last,
         text("the roles ask for {} registers, and a block of {} threads has {}", total, threads,
              available),
         "lower one of: " + join(shares));
  }
}

}  // namespace

int lanes_of(const tile::Kernel& kernel, const Target& target) {
  const int padded = tile::team_of(kernel, tile::absent, target.wave_size).threads;
  if (padded == kernel.warps * target.warp_size) return target.wave_size;
  const bool names_threads = std::ranges::any_of(kernel.values, [](const tile::Value& value) {
    return value.per_thread || !value.layout.axes.empty();
  });
  return names_threads ? target.warp_size : target.wave_size;
}

int registers_at_launch(const tile::Kernel& kernel, const Target& target) {
  // Waves are allocated four at a time.
  const auto threads =
      static_cast<int>(round_up(tile::team_of(kernel, tile::absent, target.wave_size).threads,
                                int64_t{4} * target.wave_size));
  return std::min(target.registers_per_processor / threads / register_unit * register_unit,
                  target.max_registers_per_thread);
}

bool trades_registers(const tile::Kernel& kernel, const Target& target) {
  const std::vector<tile::OpId> roles = tile::roles(kernel);
  return target.has_register_handover &&
         registers_at_launch(kernel, target) < target.max_registers_per_thread &&
         std::any_of(
             roles.begin(), roles.end(),
             [&](tile::OpId id) { return kernel.op(id).as<tile::Role>()->registers != 0; });
}

int registers_of(const tile::Kernel& kernel, const Target& target, tile::OpId role) {
  const int asked = role == tile::absent ? 0 : kernel.op(role).as<tile::Role>()->registers;
  return asked != 0 && trades_registers(kernel, target) ? asked
                                                        : registers_at_launch(kernel, target);
}

void check_resources(const tile::Kernel& kernel, const Target& target) {
  const int threads = tile::team_of(kernel, tile::absent, lanes_of(kernel, target)).threads;
  if (threads > target.max_threads) {
    fail(kernel.span,
         text("`{}` has {} warps, and a block on {} has at most {}", kernel.name,
              threads / target.warp_size, target.name, target.max_threads / target.warp_size),
         threads == kernel.warps * target.warp_size
             ? "use fewer warps"
             : "use fewer warps, or even numbers: each role's copy is padded to whole waves");
  }
  const tile::Op& grid = kernel.op(kernel.grid);
  if (const int64_t blocks = tile::element_count(grid.as<tile::Grid>()->cluster);
      blocks > target.max_cluster) {
    fail(grid.span,
         text("this cluster has {} blocks, and {} allows {}", blocks, target.name,
              target.max_cluster),
         "use a smaller `cluster`");
  }
  check_instructions(kernel, target);
  check_waves(kernel, target);
  check_registers(kernel, target);
}

void check_shared_memory(const tile::Kernel& kernel, const Target& target, const MemoryPlan& plan) {
  if (plan.bytes() <= target.max_shared_bytes) return;
  std::vector<int64_t> of_buffer(kernel.buffers.size());
  int64_t scratch = 0;
  for (const thread::Allocation& allocation : plan.allocations()) {
    if (allocation.kind == thread::Allocation::Kind::Buffer)
      of_buffer[allocation.buffer] += allocation.bytes;
    if (allocation.kind == thread::Allocation::Kind::Scratch) scratch += allocation.bytes;
  }
  Finding finding{FindingKind::Resource, kernel.span,
                  text("`{}` needs {} bytes of shared memory, and a block on {} has {}",
                       kernel.name, plan.bytes(), target.name, target.max_shared_bytes),
                  "use fewer stages or smaller tiles"};
  int64_t largest = scratch;
  for (size_t i = 0; i < of_buffer.size(); ++i) {
    const tile::Buffer& buffer = kernel.buffers[i];
    finding.trail.push_back({buffer.span, text("`{}` takes {} bytes", buffer.name, of_buffer[i])});
    if (of_buffer[i] > largest) finding.span = buffer.span;
    largest = std::max(largest, of_buffer[i]);
  }
  if (scratch > 0)
    finding.trail.push_back({{}, text("moving tiles between threads takes {} bytes", scratch)});
  throw UserError(std::move(finding));
}

}  // namespace pavo::lowering
