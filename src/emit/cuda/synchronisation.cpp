// Barriers, fences and waits.
#include "base/text.h"
#include "emit/cuda/spelling.h"

namespace pavo::cuda {
namespace {

using thread::Queue;

void plain(Output& out, const std::string& code) { out.writer.line(Assembly().statement(code)); }

/// `pattern` has the barrier's address as {0} and the register, if any, as {1}.
void on_barrier(Output& out, const std::string& pattern, const thread::Address& barrier,
                Reg reg = tile::absent) {
  Assembly assembly;
  const std::string address = out.address(assembly, barrier);
  const std::string operand =
      reg == tile::absent ? "" : assembly.input('r', out.writer.element(reg));
  out.writer.line(assembly.statement(text(fmt::runtime(pattern), address, operand)));
}

}  // namespace

void write(Output& out, const thread::CommitGroup& commit) {
  switch (commit.queue) {
    case Queue::Copy: return plain(out, "cp.async.commit_group;");
    case Queue::TmaStore: return plain(out, "cp.async.bulk.commit_group;");
    case Queue::Wgmma: return plain(out, "wgmma.commit_group.sync.aligned;");
  }
}

void write(Output& out, const thread::WaitGroups& wait) {
  switch (wait.queue) {
    case Queue::Copy: return plain(out, text("cp.async.wait_group {};", wait.pending));
    case Queue::TmaStore:
      return plain(out, text("cp.async.bulk.wait_group.read {};", wait.pending));
    case Queue::Wgmma: return plain(out, text("wgmma.wait_group.sync.aligned {};", wait.pending));
  }
}

void write(Output& out, const thread::Fence& fence) {
  switch (fence.kind) {
    case thread::Fence::Kind::AsyncProxy: return plain(out, "fence.proxy.async.shared::cta;");
    case thread::Fence::Kind::WgmmaIssue: return plain(out, "wgmma.fence.sync.aligned;");
    case thread::Fence::Kind::BarrierInit:
      return plain(out, "fence.mbarrier_init.release.cluster;");
  }
}

void write(Output& out, const thread::Barrier& barrier) {
  switch (barrier.scope) {
    case thread::Barrier::Scope::Warp: return out.writer.line("__syncwarp();");
    case thread::Barrier::Scope::Cluster:
      // With `.relaxed`, a block can exit before a partner's arrival lands, and the launch fails.
      return plain(out, "barrier.cluster.arrive; barrier.cluster.wait;");
    case thread::Barrier::Scope::Named: {
      Assembly assembly;
      const auto known = out.writer.literal(barrier.id);
      const std::string id =
          known ? text("{}", *known) : assembly.input('r', out.writer.element(barrier.id));
      return out.writer.line(assembly.statement(
          text("bar.{} {}, {};", barrier.waits ? "sync" : "arrive", id, barrier.threads)));
    }
  }
}

void write(Output& out, const thread::MbarrierInit& init) {
  on_barrier(out, text("mbarrier.init.shared.b64 {{0}}, {};", init.count), init.barrier);
}

void write(Output& out, const thread::MbarrierExpect& expectation) {
  on_barrier(out, text("mbarrier.expect_tx.shared.b64 {{0}}, {};", expectation.bytes),
             expectation.barrier);
}

void write(Output& out, const thread::MbarrierArrive& arrive) {
  if (arrive.for_copies)
    return on_barrier(out, "cp.async.mbarrier.arrive.shared.b64 {0};", arrive.barrier);
  if (arrive.rank == tile::absent) {
    return on_barrier(out, "{{.reg .b64 state; mbarrier.arrive.shared.b64 state, {0};}}",
                      arrive.barrier);
  }
  // Only a consumer arrives remotely, to say that it has finished reading. It publishes nothing,
  // and `.release.cluster` here costs a GEMM a third of its speed.
  Assembly assembly;
  const std::string local = assembly.input(
      'r',
      text("shared + {} + {}", out.writer.element(arrive.barrier.base), arrive.barrier.offset));
  const std::string code = text(
      "{{.reg .b32 remote; mapa.shared::cluster.u32 remote, {}, {}; "
      "mbarrier.arrive.shared::cluster.b64 _, [remote];}}",
      local, assembly.input('r', out.writer.element(arrive.rank)));
  out.writer.line(assembly.statement(code));
}

void write(Output& out, const thread::MbarrierWait& wait) {
  const std::string test = out.target.has_mbarrier_waits ? "try_wait" : "test_wait";
  on_barrier(out,
             "{{.reg .pred p; again: mbarrier." + test +
                 ".parity.shared.b64 p, {0}, {1}; @!p bra again;}}",
             wait.barrier, wait.parity);
}

void write(Output& out, const thread::SetRegisters& set) {
  plain(out, text("setmaxnreg.{}.sync.aligned.u32 {};", set.increase ? "inc" : "dec", set.count));
}

}  // namespace pavo::cuda
