#include "lower/pipes.h"

#include <algorithm>
#include <set>

#include "lower/cluster.h"
#include "lower/operations.h"
#include "lower/proxies.h"

namespace pavo::lowering {
namespace {

using tile::PipeAction;

bool needs_whole_team(const tile::Kernel& kernel, const tile::Op& op) {
  tile::Values values = tile::operands(op);
  values.insert(values.end(), op.results.begin(), op.results.end());
  const bool on_tiles = std::any_of(values.begin(), values.end(), [&](ValueId value) {
    return !kernel.value(value).shape.empty() || kernel.value(value).per_thread;
  });
  const auto* call = op.as<tile::BarrierCall>();
  const bool named = call != nullptr &&
                     kernel.barriers[call->barrier.array].kind == tile::BarrierArray::Kind::Named;
  return on_tiles || named || op.per_thread || op.as<tile::Sync>() != nullptr ||
         op.as<tile::WgmmaWait>() != nullptr;
}

/// Whether all partners certainly fetch a share of a box for the slot that this commits.
bool is_filled_by_all(const tile::Kernel& kernel, OpId commit, int pipe, const Partners& partners) {
  for (const tile::Region& region : kernel.op(kernel.op(commit).parent).regions) {
    auto id = std::find(region.ops.rbegin(), region.ops.rend(), commit);
    if (id == region.ops.rend()) continue;
    for (++id; id != region.ops.rend(); ++id) {
      const auto* call = kernel.op(*id).as<tile::PipeCall>();
      if (call != nullptr && call->pipe == pipe) break;
      const auto* load = kernel.op(*id).as<tile::TmaLoad>();
      if (load != nullptr && load->multicast != absent &&
          kernel.buffers[load->target.memory.index].pipe == pipe &&
          partners.can_share(load->target.shape)) {
        return true;
      }
    }
  }
  return false;
}

/// The other blocks on whose full barriers a commit arrives.
int64_t commits_abroad(const Context& context, int pipe) {
  const tile::Kernel& kernel = context.kernel;
  const Partners partners = partners_along(context, tile::multicast_axis(kernel, pipe));
  if (partners.count == 1) return 0;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* call = kernel.op(id).as<tile::PipeCall>();
    if (call != nullptr && call->pipe == pipe && call->action == PipeAction::Commit &&
        !is_filled_by_all(kernel, id, pipe, partners)) {
      return partners.count - 1;
    }
  }
  return 0;
}

/// The arrivals that complete a phase, from the roles that commit or that release.
int arrivals(const Context& context, int pipe, PipeAction action) {
  const tile::Kernel& kernel = context.kernel;
  // A role that takes slots and never gives them back still counts, and so shows as a deadlock.
  const PipeAction taking = action == PipeAction::Commit ? PipeAction::Acquire : PipeAction::Wait;
  std::set<OpId> roles;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* call = kernel.op(id).as<tile::PipeCall>();
    if (call != nullptr && call->pipe == pipe &&
        (call->action == action || call->action == taking)) {
      roles.insert(tile::role_of(kernel, id));
    }
  }
  int total = 0;
  for (const OpId role : roles) {
    const tile::Team team = context.team(role);
    const int members =
        action == PipeAction::Commit ? team.threads : team.threads / context.target.warp_size;
    total += (runs_on_one_thread(kernel, role) ? 1 : members) * (team.alternate ? 1 : team.copies);
  }
  const int64_t blocks = partners_along(context, tile::multicast_axis(kernel, pipe)).count;
  const int64_t all =
      action == PipeAction::Commit ? total + commits_abroad(context, pipe) : total * blocks;
  return std::max(1, static_cast<int>(all));
}

/// The buffers of the pipe that `pv.copy_async` fills.
std::vector<int> copied_into(const tile::Kernel& kernel, int pipe) {
  std::vector<int> buffers = copied_buffers(kernel);
  std::erase_if(buffers, [&](int buffer) { return kernel.buffers[buffer].pipe != pipe; });
  return buffers;
}

void commit_abroad(Context& context, int pipe, const Expr& full) {
  Builder& builder = context.builder;
  const int64_t others = commits_abroad(context, pipe);
  if (others == 0) return;
  const Partners partners = partners_along(context, tile::multicast_axis(context.kernel, pipe));
  builder.when(context.crew.is_leader(), [&] {
    for (int64_t step = 1; step <= others; ++step) {
      const Expr partner = (partners.position + step) % partners.count;
      builder.emit(
          thread::MbarrierArrive{builder.shared(full), builder.compute(partners.rank(partner))});
    }
  });
}

void release(Context& context, int pipe, const Expr& stage) {
  Builder& builder = context.builder;
  const Partners partners = partners_along(context, tile::multicast_axis(context.kernel, pipe));
  const auto arrive_at = [&](const Expr& partner) {
    builder.emit(thread::MbarrierArrive{
        builder.shared(context.memory.empty_barrier(pipe, stage)),
        partners.count > 1 ? builder.compute(partners.rank(partner)) : absent});
  };
  if (context.crew.first_thread_only) {
    for (int64_t partner = 0; partner < partners.count; ++partner) arrive_at(partner);
    return;
  }
  builder.emit(thread::Barrier{.scope = thread::Barrier::Scope::Warp});
  const Expr lane = context.crew.thread % context.target.warp_size;
  builder.when(lane < partners.count, [&] { arrive_at(lane); });
}

}  // namespace

bool runs_on_one_thread(const tile::Kernel& kernel, OpId role) {
  if (role == absent) return false;
  for (OpId id = role + 1;
       id < static_cast<OpId>(kernel.ops.size()) && tile::role_of(kernel, id) == role; ++id) {
    if (needs_whole_team(kernel, kernel.op(id))) return false;
  }
  return true;
}

void initialise_pipes(Context& context) {
  Builder& builder = context.builder;
  for (int pipe = 0; pipe < static_cast<int>(context.kernel.pipes.size()); ++pipe) {
    const int commits = arrivals(context, pipe, PipeAction::Commit);
    const int releases = arrivals(context, pipe, PipeAction::Release);
    for (int stage = 0; stage < context.kernel.pipes[pipe].stages; ++stage) {
      builder.emit(
          thread::MbarrierInit{builder.shared(context.memory.full_barrier(pipe, stage)), commits});
      builder.emit(thread::MbarrierInit{builder.shared(context.memory.empty_barrier(pipe, stage)),
                                        releases});
    }
  }
}

// The producer starts on parity 1, which a fresh barrier lets through: every slot is empty.
Regs first_cursor(Builder& builder, bool producer) {
  return builder.compute_all({0, producer ? 1 : 0});
}

void start_cursors(Context& context) {
  Builder& builder = context.builder;
  const tile::Kernel& kernel = context.kernel;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* call = kernel.op(id).as<tile::PipeCall>();
    if (call == nullptr || tile::role_of(kernel, id) != context.crew.role) continue;
    const auto [entry, added] = context.crew.cursors.try_emplace({call->pipe, call->action});
    if (!added) continue;
    const Regs regs = builder.copy(first_cursor(builder, call->action == PipeAction::Acquire));
    entry->second = {regs[0], regs[1]};
  }
}

void lower_action(Context& context, const tile::PipeCall& call) {
  Builder& builder = context.builder;
  const int stages = context.kernel.pipes[call.pipe].stages;
  const Cursor& cursor = context.crew.cursors.at({call.pipe, call.action});
  const Regs now = builder.copy({cursor.stage, cursor.phase});
  const Expr stage = builder.variable(now[0], {0, stages - 1});
  const Expr phase = builder.variable(now[1], {0, 1});
  const Expr full = context.memory.full_barrier(call.pipe, stage);
  const std::vector<int> copied = copied_into(context.kernel, call.pipe);
  const auto mark = [&](Reg sequence) {
    builder.ghost([&] { builder.emit(thread::SlotMark{call.action, call.pipe, sequence}); });
  };

  if (call.action == PipeAction::Acquire || call.action == PipeAction::Wait) {
    const bool producer = call.action == PipeAction::Acquire;
    const Expr barrier = producer ? context.memory.empty_barrier(call.pipe, stage) : full;
    const Slot slot{stage, builder.allocate(DType::I64), producer};
    context.slots[context.result()] = slot;
    mark(slot.sequence);
    builder.emit(thread::MbarrierWait{builder.shared(barrier), now[1]});
    // The copying threads arrive before their copies land, so only the consumer can fence them.
    if (!producer && std::any_of(copied.begin(), copied.end(), [&](int buffer) {
          return needs_proxy_fence(context.kernel, buffer, true);
        })) {
      builder.emit(thread::Fence{thread::Fence::Kind::AsyncProxy});
    }
  } else if (call.action == PipeAction::Commit) {
    mark(absent);
    if (!copied.empty())
      builder.emit(thread::MbarrierArrive{.barrier = builder.shared(full), .for_copies = true});
    builder.emit(thread::MbarrierArrive{builder.shared(full)});
    commit_abroad(context, call.pipe, full);
  } else {
    mark(absent);
    release(context, call.pipe, stage);
  }

  const Expr wraps = equal(stage, stages - 1);
  builder.emit(thread::Move{{cursor.stage, cursor.phase},
                            {builder.compute(select(wraps, 0, stage + 1), DType::I32),
                             builder.compute(bit_xor(phase, wraps), DType::I32)}});
}

}  // namespace pavo::lowering
