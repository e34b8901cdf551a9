#include "lower/grid.h"

#include <algorithm>

#include "lower/arguments.h"
#include "lower/barriers.h"
#include "lower/cluster.h"
#include "lower/operations.h"
#include "lower/pipes.h"
#include "lower/resources.h"
#include "lower/turns.h"
#include "lower/values.h"
#include "lower/work_order.h"
#include "lower/work_queue.h"

namespace pavo::lowering {
namespace {

using Special = thread::Special::Kind;
constexpr int64_t scratch_alignment = 16;

/// The grid as the device sees it.
struct Work {
  WorkOrder order;
  Expr count;
  Reg first_cluster = absent;
};

Work declare_work(Context& context) {
  const tile::Grid& grid = context.grid();
  Launch& launch = context.program.launch;
  const bool moderate = context.variant == Variant::Aligned;
  const int64_t most = moderate ? moderate_size : Interval::infinity / 4;
  Exprs extents;
  Exprs item;
  for (int axis = 0; axis < static_cast<int>(grid.extents.size()); ++axis) {
    extents.push_back(ceil_div(max(grid.extents[axis], 0), grid.cluster[axis]));
    item.push_back(item_variable(axis) / grid.cluster[axis]);
  }
  const WorkOrder on_host(extents, grid.group);
  launch.work = on_host.count();
  launch.work_of_item = on_host.number(item);
  launch.persistent = grid.schedule != tile::Grid::Schedule::OneItemPerBlock;

  // Nothing is launched unless every extent is at least 1, and then none of these exceeds the work.
  const auto pass = [&](const Expr& size) {
    const int64_t high = substitute(size, context.parameters).range().high;
    return pass_integer(context, size, {1, std::min(high, most)});
  };
  Work work{.order = on_host, .count = pass(launch.work)};
  WorkOrder& order = work.order;
  for (Expr& extent : order.extents) extent = pass(extent);
  for (Expr* size : {&order.rows, &order.group, &order.band}) *size = pass(*size);
  if (moderate) {
    const int64_t blocks = launch.persistent
                               ? moderate_size
                               : std::min(moderate_size, context.target.max_blocks(launch.threads));
    launch.guard = launch.guard && launch.work <= blocks / launch.cluster;
  } else if (!launch.persistent) {
    work.first_cluster = context.builder.allocate(DType::I64);
    add_argument(context, {.kind = LaunchArgument::Kind::FirstCluster, .dtype = DType::I64},
                 work.first_cluster);
  }
  if (context.memory.queue()) add_argument(context, {.kind = LaunchArgument::Kind::WorkCounter});
  return work;
}

/// Lowers the operations up to the last Skip, and hands on the rest for the items that pass.
void unless_skipped(Context& context, std::span<const OpId> ops,
                    const std::function<void(std::span<const OpId>)>& rest) {
  const auto skip = std::find_if(ops.begin(), ops.end(), [&](OpId id) {
    return context.kernel.op(id).as<tile::Skip>() != nullptr;
  });
  if (skip == ops.end()) return rest(ops);
  std::for_each(ops.begin(), skip, [&](OpId id) { lower_op(context, id); });
  context.builder.when(!integer(context, context.kernel.op(*skip).as<tile::Skip>()->condition),
                       [&] { unless_skipped(context, {skip + 1, ops.end()}, rest); });
}

void lower_work(Context& context, const Turns& turns, std::span<const OpId> ops) {
  for (const OpId id : ops) {
    const tile::Op& op = context.kernel.op(id);
    if (op.as<tile::Role>() == nullptr) {
      lower_op(context, id);
    } else if (id == context.crew.role) {
      bind_scalar(context, op.regions[0].arguments[0], context.crew.copy);
      for (const OpId inner : op.regions[0].ops) {
        turns.before(inner);
        lower_op(context, inner);
        turns.after(inner);
      }
    }
  }
}

void lower_item(Context& context, const Work& work, const Turns& turns, const Expr& number) {
  Builder& builder = context.builder;
  const tile::Region& body = context.kernel.op(context.kernel.grid).regions[0];
  const Exprs position = work.order.position(number);
  Exprs item;
  for (int axis = 0; axis < static_cast<int>(position.size()); ++axis) {
    const Partners partners = partners_along(context, axis);
    const Expr cluster =
        builder.narrowed(position[axis], {0, work.order.extents[axis].range().high - 1});
    bind_scalar(context, body.arguments[axis],
                item.emplace_back(cluster * partners.count + partners.position));
  }
  const auto marked = [&](const Builder::Body& inside) {
    builder.ghost([&] { builder.emit(thread::ItemMark{builder.compute_all(item)}); });
    inside();
    builder.ghost([&] { builder.emit(thread::ItemMark{}); });
  };
  // Copies that alternate all decide whether to skip an item, and only then whose it is.
  if (context.crew.team.alternate) {
    return unless_skipped(context, body.ops, [&](std::span<const OpId> ops) {
      builder.when(turns.next_item_is_mine(),
                   [&] { marked([&] { lower_work(context, turns, ops); }); });
    });
  }
  marked([&] {
    unless_skipped(context, body.ops,
                   [&](std::span<const OpId> ops) { lower_work(context, turns, ops); });
  });
}

/// Shared memory goes with the block, so whatever still reads or writes it must finish first.
void drain(Context& context) {
  std::map<thread::Queue, OpId> used;
  for (OpId id = 0; id < static_cast<OpId>(context.kernel.ops.size()); ++id) {
    const tile::Op& op = context.kernel.op(id);
    if (tile::role_of(context.kernel, id) != context.crew.role) continue;
    if (op.as<tile::CopyAsync>() != nullptr) used[thread::Queue::Copy] = id;
    if (op.as<tile::TmaStore>() != nullptr) used[thread::Queue::TmaStore] = id;
    if (op.as<tile::Wgmma>() != nullptr) used[thread::Queue::Wgmma] = id;
  }
  for (const auto& [queue, op] : used) {
    if (queue == thread::Queue::Copy) context.builder.emit(thread::CommitGroup{queue});
    context.builder.emit(thread::WaitGroups{queue, 0});
  }
}

void lower_crew(Context& context, const Work& work) {
  Builder& builder = context.builder;
  Crew& crew = context.crew;
  // How much scratch a copy needs is known only afterwards, when this literal gets its value.
  const Reg scratch_units = builder.allocate(DType::I32);
  const Expr stride = builder.variable(scratch_units, {0, 1 << 20}) * scratch_alignment;
  crew.scratch = round_up(context.memory.bytes(), scratch_alignment) + crew.copy * stride;

  start_cursors(context);
  const Turns turns(context);
  const DType width = context.variant == Variant::Aligned ? DType::I32 : DType::I64;
  thread::WorkLoop loop{builder.allocate(width), builder.compute(work.count, width),
                        work.first_cluster};
  loop.queue = queue_of_crew(context);
  loop.body = builder.block([&] {
    const Expr number = builder.variable(loop.number, {0, work.count.range().high - 1});
    lower_item(context, work, turns, number);
  });
  builder.emit(std::move(loop));
  drain(context);

  context.program.registers[scratch_units].literal = crew.scratch_bytes / scratch_alignment;
  for (int copy = 0; copy < crew.team.copies && crew.scratch_bytes > 0; ++copy) {
    context.memory.append(
        {.kind = thread::Allocation::Kind::Scratch, .name = "scratch", .bytes = crew.scratch_bytes},
        scratch_alignment);
  }
}

/// Under an election the assembler knows that one lane runs, and keeps its integers in the
/// uniform registers that TMA reads.
void on_first_thread(Context& context, const Builder::Body& body) {
  Builder& builder = context.builder;
  if (!context.target.has_tma) return builder.when(equal(context.crew.thread, 0), body, true);
  builder.when(equal(context.crew.warp, 0), [&] {
    const Reg elected = builder.allocate(DType::Bool);
    builder.emit(thread::Special{Special::Elected, elected});
    builder.emit(thread::If{elected, builder.block(body, true)});
  });
}

void lower_role(Context& context, const Work& work, OpId role, const Expr& block_warp,
                int first_barrier) {
  Builder& builder = context.builder;
  const tile::Kernel& kernel = context.kernel;
  builder.origin = role;
  const tile::Team team = context.team(role);

  const int wanted = registers_of(kernel, context.target, role);
  const int given = registers_at_launch(kernel, context.target);
  if (wanted != given) builder.emit(thread::SetRegisters{wanted, wanted > given});

  const int warp_size = context.target.warp_size;
  const int warps = team.threads / warp_size;
  const Expr warp =
      builder.narrowed(block_warp - team.first_thread / warp_size, {0, warps * team.copies - 1});
  Crew& crew = context.crew = {
      .role = role, .team = team, .first_thread_only = runs_on_one_thread(kernel, role)};
  crew.thread = builder.narrowed((context.block_thread - team.first_thread) % team.threads,
                                 {0, team.threads - 1});
  crew.warp = warp % warps;
  crew.copy = warp / warps;
  crew.barrier = first_barrier + crew.copy;
  const auto body = [&] { lower_crew(context, work); };
  crew.first_thread_only ? on_first_thread(context, body) : body();
}

/// One branch a role, in a single chain of conditions: setmaxnreg works only in that shape.
void lower_roles(Context& context, const Work& work, std::span<const OpId> roles,
                 const Expr& block_warp, int first_barrier) {
  Builder& builder = context.builder;
  const auto first = [&] { lower_role(context, work, roles[0], block_warp, first_barrier); };
  if (roles.size() == 1) {
    first();
    return;
  }
  const int next_warp = context.team(roles[1]).first_thread / context.target.warp_size;
  const int next_barrier = first_barrier + context.team(roles[0]).copies;
  builder.emit(thread::If{
      builder.compute(block_warp < next_warp, DType::Bool), builder.block(first, true),
      builder.block([&] { lower_roles(context, work, roles.subspan(1), block_warp, next_barrier); },
                    true)});
}

}  // namespace

void lower_body(Context& context) {
  Builder& builder = context.builder;
  const tile::Kernel& kernel = context.kernel;
  Launch& launch = context.program.launch;
  const int lanes = context.program.lanes;
  launch.threads = context.team(absent).threads;
  launch.cluster = static_cast<int>(tile::element_count(context.grid().cluster));
  const Work work = declare_work(context);

  context.block_thread =
      builder.variable(builder.special(Special::ThreadIndex), {0, launch.threads - 1});
  const Expr block_warp =
      builder.variable(builder.special(Special::WarpIndex), {0, launch.threads / lanes - 1}) *
      (lanes / context.target.warp_size);
  if (launch.cluster > 1) {
    context.cluster_rank =
        builder.variable(builder.special(Special::ClusterRank), {0, launch.cluster - 1});
  }
  context.shared_base = builder.multiple(builder.special(Special::SharedBase), {0, 1 << 18}, 16);
  context.crew = {.team = context.team(absent), .thread = context.block_thread, .warp = block_warp};

  // The barriers come first, since only what precedes every load can overlap the kernel ahead.
  builder.origin = kernel.grid;
  initialise_barriers(context);
  for (const OpId op : kernel.body.ops) {
    if (op != kernel.grid) lower_op(context, op);
  }
  builder.origin = kernel.grid;
  const std::vector<OpId> roles = tile::roles(kernel);
  roles.empty() ? lower_crew(context, work) : lower_roles(context, work, roles, block_warp, 1);

  // A partner may still be arriving on this block's barriers.
  builder.origin = kernel.grid;
  if (launch.cluster > 1 && (!kernel.pipes.empty() || context.memory.queue()))
    builder.emit(thread::Barrier{.scope = thread::Barrier::Scope::Cluster});
}

}  // namespace pavo::lowering
