// The instructions at which warps wait for each other, and the report when they wait for ever.
#include <algorithm>

#include "base/text.h"
#include "sim/machine.h"

namespace pavo::sim {
namespace {

using Status = Warp::Status;
using BarrierScope = thread::Barrier::Scope;
constexpr int64_t most_pending_bytes = (1 << 20) - 1;

/// Calls `visit(key, lanes)` for each set of lanes that have one key.
template <typename Key, typename Visit>
void for_each_group(LaneMask lanes, const Key& key_of, const Visit& visit) {
  while (lanes != 0) {
    const int key = key_of(first_lane(lanes));
    LaneMask group = 0;
    for_each_bit(lanes, [&](int lane) { group |= LaneMask{key_of(lane) == key} << lane; });
    lanes &= ~group;
    visit(key, group);
  }
}

}  // namespace

void Machine::execute(Warp& warp, const thread::CommitGroup& commit) {
  if (commit.queue == thread::Queue::Wgmma) need_whole_warp(warp);
  if (commit.queue == thread::Queue::Copy) warp.loads_at_commit.push_back(warp.direct_loads);
  if (checks_ == nullptr) return;
  checks_->accesses.commit(warp, commit.queue);
  if (commit.queue == thread::Queue::Wgmma) checks_->wgmma_registers.commit(warp);
}

/// The checks go by groups, as the language does. This shows that AMD's count waits for no less.
void Machine::check_wait_count(Warp& warp, const thread::WaitGroups& wait) const {
  std::vector<int64_t>& groups = warp.loads_at_commit;
  if (std::ssize(groups) <= wait.pending) return;
  const auto pending = groups.end() - wait.pending;
  if (!run_.skimmed && warp.direct_loads - pending[-1] < wait.newer_loads) {
    run_.fail(warp,
              {FindingKind::AsyncUse,
               text("this wait leaves {} loads in flight, but only {} are newer than its groups",
                    wait.newer_loads, warp.direct_loads - pending[-1]),
               "the compiler works out that count, so this is a bug in Pavo"});
  }
  groups.erase(groups.begin(), pending);
}

void Machine::execute(Warp& warp, const thread::WaitGroups& wait) {
  if (wait.queue == thread::Queue::Copy) check_wait_count(warp, wait);
  if (wait.queue == thread::Queue::Wgmma) need_whole_warp(warp);
  if (checks_ == nullptr) return;
  checks_->accesses.wait(warp, wait.queue, wait.pending);
  if (wait.queue == thread::Queue::Wgmma) checks_->wgmma_registers.wait(warp, wait.pending);
}

void Machine::execute(Warp& warp, const thread::Fence& fence) {
  using Kind = thread::Fence::Kind;
  if (fence.kind == Kind::WgmmaIssue) need_whole_warp(warp);
  if (checks_ == nullptr) return;
  switch (fence.kind) {
    case Kind::AsyncProxy: return checks_->clocks.fence(warp);
    case Kind::WgmmaIssue: return checks_->wgmma_registers.fence(warp);
    case Kind::BarrierInit: return checks_->phases.publish_initialisation(warp);
  }
}

int Machine::gate_of(const Warp& warp, const thread::Barrier& barrier) const {
  if (barrier.scope == BarrierScope::Cluster) return static_cast<int>(gates_.size()) - 1;
  const int64_t id = barrier.id == absent ? 0 : warp.registers[barrier.id][0];
  expect(id >= 0 && id < gates_per_block, "there is no named barrier with this number");
  for (int lane = 1; lane < warp_size && barrier.id != absent; ++lane) {
    if (warp.registers[barrier.id][lane] == id) continue;
    run_.fail(warp, lane,
              {FindingKind::Deadlock, "the threads of one warp name different barriers here",
               "a warp arrives at a named barrier as a whole"});
  }
  return warp.rank * gates_per_block + static_cast<int>(id);
}

void Machine::execute(Warp& warp, const thread::Barrier& barrier) {
  need_whole_warp(warp);
  const bool is_sync = run_.op_as<tile::Sync>(warp.origin) != nullptr;
  if (barrier.scope == BarrierScope::Warp) {
    if (checks_ != nullptr) checks_->clocks.join_lanes(warp, barrier.scratch_only, is_sync);
    return;
  }
  const int index = gate_of(warp, barrier);
  Gate& gate = gates_[index];
  if (gate.threads == 0) {
    gate.first = checks_ != nullptr ? run_.place(warp, 0) : Place{warp.origin};
  } else if (checks_ != nullptr && gate.first.op != warp.origin &&
             (is_sync || run_.op_as<tile::Sync>(gate.first.op) != nullptr)) {
    run_.fail(
        warp,
        {.kind = FindingKind::Deadlock,
         .message = "threads wait for each other at different barriers",
         .hint = "every thread must reach the same `pv.sync()` equally often",
         .trail = {{run_.span(gate.first.op), run_.describe(gate.first) + " waits at this one"}}});
  }
  const int whole = barrier.scope == BarrierScope::Cluster ? run_.warps_per_cluster() * warp_size
                                                           : barrier.threads;
  gate.threads += warp_size;
  if (checks_ != nullptr) {
    if (run_.op_as<tile::BarrierCall>(warp.origin) != nullptr) {
      checks_->phases.arrive_at_named(warp, index, gate.threads >= whole);
    }
    checks_->clocks.arrive_at_gate(warp, index, barrier.scratch_only);
  }
  if (barrier.waits) {
    warp.status = Status::AtBarrier;
    gate.waiting.push_back(&warp);
  }
  if (gate.threads < whole) return;
  for (Warp* waiting : gate.waiting) waiting->status = Status::Ready;
  if (checks_ != nullptr) checks_->clocks.open_gate(index, gate.waiting);
  gate.threads = 0;
  gate.waiting.clear();
  gate_opened_ = true;
}

int Machine::find_mbarrier(const Warp& warp, int lane, int64_t rank, const thread::Address& address,
                           bool initialised) const {
  const int64_t at = address_of(warp, lane, address);
  const bool in_cluster = rank >= 0 && rank < run_.program.launch.cluster;
  const int mbarrier = in_cluster ? run_.mbarrier_at(static_cast<int>(rank), at) : absent;
  if (mbarrier == absent) {
    run_.fail(warp, lane,
              {FindingKind::Bounds,
               text("there is no mbarrier at byte {} in block {} of the cluster", at, rank)});
  }
  if (initialised && mbarriers_[mbarrier].count == 0) {
    run_.fail(warp, lane,
              {FindingKind::Race, run_.mbarrier_name(mbarrier) + " is used before it is set up"});
  }
  return mbarrier;
}

void Machine::execute(Warp& warp, const thread::MbarrierInit& init) {
  expect(init.count > 0, "an mbarrier needs a positive count");
  for_each_bit(warp.active, [&](int lane) {
    const int mbarrier = find_mbarrier(warp, lane, warp.rank, init.barrier, false);
    mbarriers_[mbarrier] = {.count = init.count, .pending = init.count};
    if (checks_ != nullptr) checks_->phases.initialise(warp, lane, mbarrier);
  });
}

/// Counts arrivals and bytes, positive if expected and negative if delivered, in the current phase.
void Machine::signal(const Warp& warp, LaneMask lanes, int index, int arrivals, int64_t bytes) {
  Mbarrier& mbarrier = mbarriers_[index];
  if (checks_ != nullptr) checks_->phases.signal(warp, lanes, index, arrivals > 0 || bytes < 0);
  mbarrier.pending -= arrivals;
  mbarrier.bytes += bytes;
  if (mbarrier.pending < 0 || std::abs(mbarrier.bytes) > most_pending_bytes) {
    run_.fail(warp, first_lane(lanes),
              {FindingKind::Deadlock,
               text("{} gets more than one phase can take: it expects {} arrival(s), and its count "
                    "of bytes is off by {}",
                    run_.mbarrier_name(index), mbarrier.count, mbarrier.bytes)});
  }
  if (mbarrier.pending > 0 || mbarrier.bytes != 0) return;
  mbarrier.pending = mbarrier.count;
  ++mbarrier.phase;
  if (checks_ != nullptr) checks_->phases.complete(warp, index);
  for (Warp& other : warps_) {
    if (other.status == Status::AtMbarrier) other.status = Status::Ready;
  }
}

void Machine::execute(Warp& warp, const thread::MbarrierExpect& expectation) {
  for_each_bit(warp.active, [&](int lane) {
    const int mbarrier = find_mbarrier(warp, lane, warp.rank, expectation.barrier);
    signal(warp, LaneMask{1} << lane, mbarrier, 0, expectation.bytes);
  });
}

void Machine::execute(Warp& warp, const thread::MbarrierArrive& arrive) {
  const auto target = [&](int lane) {
    const int64_t rank = arrive.rank == absent ? warp.rank : warp.registers[arrive.rank][lane];
    return find_mbarrier(warp, lane, rank, arrive.barrier);
  };
  for_each_group(warp.active, target, [&](int mbarrier, LaneMask lanes) {
    if (!arrive.for_copies) {
      signal(warp, lanes, mbarrier, std::popcount(lanes), 0);
    } else if (checks_ != nullptr) {
      checks_->accesses.complete_copies_on(warp, mbarrier);
    }
  });
}

/// An mbarrier on which one of the warp's lanes still has to wait, or absent.
int Machine::awaited(const Warp& warp, const thread::MbarrierWait& wait) const {
  for (LaneMask lanes = warp.active; lanes != 0; lanes &= lanes - 1) {
    const int lane = first_lane(lanes);
    const int mbarrier = find_mbarrier(warp, lane, warp.rank, wait.barrier);
    if (mbarriers_[mbarrier].phase % 2 == (warp.registers[wait.parity][lane] & 1)) return mbarrier;
  }
  return absent;
}

void Machine::execute(Warp& warp, const thread::MbarrierWait& wait) {
  need_defined(warp, wait.parity, warp.active, "parity");
  if (awaited(warp, wait) != absent) {
    warp.status = Status::AtMbarrier;
    --warp.next;
  } else if (checks_ != nullptr) {
    for_each_group(
        warp.active, [&](int lane) { return find_mbarrier(warp, lane, warp.rank, wait.barrier); },
        [&](int mbarrier, LaneMask lanes) { checks_->phases.pass(warp, lanes, mbarrier); });
  }
}

std::string Machine::describe_wait(const Warp& warp) const {
  if (warp.status == Status::AtOtherHalf) return "waits for the other half of its wave";
  if (warp.status == Status::AtBarrier) {
    const auto& barrier = *run_.code[warp.next - 1].instruction->as<thread::Barrier>();
    const int arrived = gates_[gate_of(warp, barrier)].threads;
    if (barrier.scope == BarrierScope::Cluster) return "waits for the rest of its cluster";
    return text("waits at a barrier that {} of {} threads have reached", arrived, barrier.threads);
  }
  const auto& wait = *run_.code[warp.next].instruction->as<thread::MbarrierWait>();
  const int index = awaited(warp, wait);
  const Mbarrier& mbarrier = mbarriers_[index];
  const std::string state =
      text("phase {} of {} lacks {} of {} arrival(s) and {} bytes", mbarrier.phase,
           run_.mbarrier_name(index), mbarrier.pending, mbarrier.count, mbarrier.bytes);
  const auto* call = run_.op_as<tile::PipeCall>(warp.origin);
  if (call == nullptr) return "waits, and " + state;
  return text("waits for a slot of `{}` to be {} ({})", run_.kernel.pipes[call->pipe].name,
              call->action == tile::PipeAction::Acquire ? "released" : "committed", state);
}

void Machine::report_hang() const {
  // On the device, the lanes that wait for these to rejoin them might run ahead and release them.
  for (const Warp& warp : warps_) {
    const bool is_partly_waiting = warp.status == Status::AtMbarrier && warp.active != all_lanes &&
                                   warp.origin != absent && run_.kernel.op(warp.origin).per_thread;
    if (checks_ != nullptr && is_partly_waiting) throw GaveUp();
  }
  Problem problem{FindingKind::Deadlock, "this waits for ever"};
  const Warp* shown = nullptr;
  const Warp* previous = nullptr;
  for (const Warp& warp : warps_) {
    const bool alike = previous != nullptr && previous->rank == warp.rank &&
                       previous->status == warp.status && previous->next == warp.next &&
                       run_.role_copy(warp.index).first_warp != warp.index;
    previous = &warp;
    if (alike) continue;
    const std::string who = run_.describe(run_.place(warp, first_lane(warp.active)));
    if (warp.status == Status::Exited) {
      problem.trail.push_back({.text = who + " has finished"});
      continue;
    }
    problem.trail.push_back({warp.origin == absent ? Span{} : run_.span(warp.origin),
                             text("{} {}", who, describe_wait(warp))});
    // A wait that the author wrote says more than one that the compiler added.
    const auto by_author = [&](const Warp& one) {
      return run_.op_as<tile::PipeCall>(one.origin) != nullptr ||
             run_.op_as<tile::Sync>(one.origin) != nullptr ||
             run_.op_as<tile::BarrierCall>(one.origin) != nullptr;
    };
    if (shown == nullptr || (!by_author(*shown) && by_author(warp))) shown = &warp;
  }
  if (run_.op_as<tile::PipeCall>(shown->origin) != nullptr) {
    problem.hint =
        "each `commit()` needs one `wait()` and one `release()` from every consumer, and a "
        "consumer cannot hold more slots than the pipe has stages";
  } else if (run_.op_as<tile::Sync>(shown->origin) != nullptr) {
    problem.hint = "every thread must reach the same `pv.sync()` equally often";
  }
  run_.fail(*shown, std::move(problem));
}

}  // namespace pavo::sim
