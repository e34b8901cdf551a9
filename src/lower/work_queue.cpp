#include "lower/work_queue.h"

#include "lower/pipes.h"

namespace pavo::lowering {
namespace {

/// A producer, if there is one: it finishes each item first.
OpId drawing_role(const tile::Kernel& kernel) {
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* call = kernel.op(id).as<tile::PipeCall>();
    if (call != nullptr && call->action == tile::PipeAction::Acquire &&
        tile::role_of(kernel, id) != absent) {
      return tile::role_of(kernel, id);
    }
  }
  const std::vector<OpId> roles = tile::roles(kernel);
  return roles.empty() ? absent : roles[0];
}

}  // namespace

void initialise_queue(Context& context) {
  const auto& queue = context.memory.queue();
  if (!queue) return;
  const tile::Kernel& kernel = context.kernel;
  int warps = kernel.warps;
  for (const OpId role : tile::roles(kernel)) {
    const tile::Role& spec = *kernel.op(role).as<tile::Role>();
    if (runs_on_one_thread(kernel, role)) warps -= (spec.warps - 1) * spec.copies;
  }
  Builder& builder = context.builder;
  for (int stage = 0; stage < thread::WorkLoop::Queue::stages; ++stage) {
    const int64_t full = queue->barriers + int64_t{16} * stage;
    builder.emit(thread::MbarrierInit{builder.shared(full), 1});
    builder.emit(
        thread::MbarrierInit{builder.shared(full + 8), warps * context.program.launch.cluster});
  }
}

std::optional<thread::WorkLoop::Queue> queue_of_crew(Context& context) {
  std::optional<thread::WorkLoop::Queue> queue = context.memory.queue();
  if (!queue) return queue;
  const Crew& crew = context.crew;
  queue->whole_warps = !crew.first_thread_only;
  if (crew.role == drawing_role(context.kernel)) {
    const Expr draws = crew.is_leader() && equal(crew.copy, 0) && equal(context.cluster_rank, 0);
    queue->draws = context.builder.compute(draws, DType::Bool);
  }
  return queue;
}

}  // namespace pavo::lowering
