#include "lower/turns.h"

#include "lower/barriers.h"
#include "lower/pipes.h"

namespace pavo::lowering {
namespace {

using tile::PipeAction;

bool produces(PipeAction action) {
  return action == PipeAction::Acquire || action == PipeAction::Commit;
}
bool takes_slot(PipeAction action) {
  return action == PipeAction::Acquire || action == PipeAction::Wait;
}

}  // namespace

void initialise_turns(Context& context) {
  const tile::Kernel& kernel = context.kernel;
  Builder& builder = context.builder;
  for (const OpId role : tile::roles(kernel)) {
    const tile::Team team = context.team(role);
    if (!team.alternate || kernel.pipes.empty()) continue;
    const int arrivals = runs_on_one_thread(kernel, role) ? 1 : team.threads;
    for (int copy = 0; copy < team.copies; ++copy) {
      builder.emit(
          thread::MbarrierInit{builder.shared(context.memory.turn_barrier(role, copy)), arrivals});
    }
    for (int pipe = 0; pipe < static_cast<int>(kernel.pipes.size()); ++pipe) {
      for (const bool producer : {false, true}) {
        builder.emit(
            thread::Store{first_cursor(builder, producer),
                          builder.shared(context.memory.turn_cursor(role, pipe, producer))});
      }
    }
  }
}

Turns::Turns(Context& context) : context_(context) {
  const Crew& crew = context.crew;
  if (!crew.team.alternate) return;
  Builder& builder = context.builder;
  // The first copy waits on parity 1, which a fresh barrier lets through.
  const Regs regs =
      builder.copy({builder.compute(0), builder.compute(equal(crew.copy, 0), DType::I32)});
  owner_ = regs[0];
  parity_ = regs[1];

  const tile::Kernel& kernel = context.kernel;
  for (OpId id = 0; id < static_cast<OpId>(kernel.ops.size()); ++id) {
    const auto* call = kernel.op(id).as<tile::PipeCall>();
    if (call == nullptr || tile::role_of(kernel, id) != crew.role) continue;
    OpId outermost = id;
    while (kernel.op(outermost).parent != crew.role) outermost = kernel.op(outermost).parent;
    if (first_ == absent) first_ = outermost;
    if (last_ == absent || takes_slot(call->action)) last_ = outermost;
  }
}

Expr Turns::next_item_is_mine() const {
  if (owner_ == absent) return 1;
  Builder& builder = context_.builder;
  const int copies = context_.crew.team.copies;
  const Expr owner = builder.variable(builder.copy({owner_})[0], {0, copies - 1});
  builder.emit(thread::Move{{owner_}, {builder.compute((owner + 1) % copies)}});
  return equal(owner, context_.crew.copy);
}

void Turns::before(OpId op) const {
  if (op != first_) return;
  Builder& builder = context_.builder;
  const Crew& crew = context_.crew;
  builder.emit(thread::MbarrierWait{
      builder.shared(context_.memory.turn_barrier(crew.role, crew.copy)), parity_});
  builder.emit(thread::Map{Function::Xor, {parity_}, {{parity_}, {builder.compute(1)}}});
  for (const auto& [key, cursor] : crew.cursors) {
    const Expr saved = context_.memory.turn_cursor(crew.role, key.first, produces(key.second));
    builder.emit(thread::Load{{cursor.stage, cursor.phase}, builder.shared(saved)});
  }
}

void Turns::after(OpId op) const {
  if (op != last_) return;
  Builder& builder = context_.builder;
  const Crew& crew = context_.crew;
  // Every thread has read the old cursors before the first overwrites them.
  if (!crew.first_thread_only) synchronise(context_, true);
  for (const auto& [key, cursor] : crew.cursors) {
    if (!takes_slot(key.second)) continue;
    const Expr saved = context_.memory.turn_cursor(crew.role, key.first, produces(key.second));
    builder.emit(thread::Store{
        {cursor.stage, cursor.phase}, builder.shared(saved), builder.predicate(crew.is_leader())});
  }
  const Expr next = (crew.copy + 1) % crew.team.copies;
  builder.emit(
      thread::MbarrierArrive{builder.shared(context_.memory.turn_barrier(crew.role, next))});
}

}  // namespace pavo::lowering
