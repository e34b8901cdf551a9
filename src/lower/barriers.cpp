#include "lower/barriers.h"

#include <algorithm>

#include "base/text.h"
#include "lower/operations.h"
#include "lower/pipes.h"
#include "lower/turns.h"
#include "lower/values.h"
#include "lower/work_queue.h"

namespace pavo::lowering {
namespace {

using Kind = tile::BarrierArray::Kind;

void check_number(const Context& context, int64_t number) {
  if (number < context.target.named_barriers) return;
  throw UserError(
      FindingKind::Resource, context.op().span,
      text("this needs named barrier number {}, and a block has {}", number,
           context.target.named_barriers),
      "the block and each role copy take one; use fewer copies or fewer named barriers");
}

int first_number(const tile::Kernel& kernel, int array) {
  int number = 1;
  for (const OpId role : tile::roles(kernel)) number += tile::team_of(kernel, role).copies;
  for (int earlier = 0; earlier < array; ++earlier) {
    if (kernel.barriers[earlier].kind == Kind::Named) number += kernel.barriers[earlier].length;
  }
  return number;
}

}  // namespace

void initialise_barriers(Context& context) {
  const std::vector<thread::Allocation>& allocations = context.memory.allocations();
  if (std::none_of(allocations.begin(), allocations.end(), [](const auto& one) {
        return one.kind == thread::Allocation::Kind::Barriers;
      })) {
    return;
  }
  Builder& builder = context.builder;
  builder.when(equal(context.block_thread, 0), [&] {
    initialise_pipes(context);
    initialise_turns(context);
    initialise_queue(context);
    for (int array = 0; array < static_cast<int>(context.kernel.barriers.size()); ++array) {
      const tile::BarrierArray& barriers = context.kernel.barriers[array];
      for (int index = 0; index < barriers.length && barriers.kind == Kind::Mbarrier; ++index) {
        builder.emit(thread::MbarrierInit{builder.shared(context.memory.mbarrier(array, index)),
                                          barriers.count});
      }
    }
    if (context.target.has_tma) builder.emit(thread::Fence{thread::Fence::Kind::BarrierInit});
  });
  const Launch& launch = context.program.launch;
  builder.emit(launch.cluster > 1
                   ? thread::Barrier{.scope = thread::Barrier::Scope::Cluster}
                   : thread::Barrier{.id = builder.compute(0), .threads = launch.threads});
}

void synchronise(Context& context, bool scratch_only) {
  const Crew& crew = context.crew;
  check_number(context, crew.barrier.range().high);
  context.builder.emit(thread::Barrier{.id = context.builder.compute(crew.barrier),
                                       .threads = crew.team.threads,
                                       .scratch_only = scratch_only});
}

void lower_action(Context& context, const tile::Sync& /*sync*/) { synchronise(context, false); }

void lower_action(Context& context, const tile::BarrierCall& call) {
  Builder& builder = context.builder;
  const tile::BarrierArray& array = context.kernel.barriers[call.barrier.array];
  const Expr index = integer(context, call.barrier.index);
  if (array.kind == Kind::Named) {
    const int first = first_number(context.kernel, call.barrier.array);
    check_number(context, first + array.length - 1);
    builder.emit(thread::Barrier{.id = builder.compute(first + index, DType::I32),
                                 .threads = array.count,
                                 .waits = call.waits});
    return;
  }
  const thread::Address address =
      builder.shared(context.memory.mbarrier(call.barrier.array, index));
  if (call.waits) {
    builder.emit(thread::MbarrierWait{address, builder.compute(integer(context, call.parity) % 2)});
    return;
  }
  builder.when(context.op().per_thread ? Expr(1) : context.crew.is_leader(), [&] {
    if (call.bytes != 0) builder.emit(thread::MbarrierExpect{address, call.bytes});
    builder.emit(thread::MbarrierArrive{address});
  });
}

}  // namespace pavo::lowering
