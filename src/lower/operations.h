// The lowering of each tile operation, which is `context.op()`. The comments name the files.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

// control.cpp
void lower_op(Context& context, OpId op);
void lower_action(Context& context, const tile::For& loop);
void lower_action(Context& context, const tile::If& branch);

// barriers.cpp
void lower_action(Context& context, const tile::Sync& sync);
void lower_action(Context& context, const tile::BarrierCall& call);

// elementwise.cpp
void lower_action(Context& context, const tile::ScalarArgument& argument);
void lower_action(Context& context, const tile::ThreadId& thread_id);
void lower_action(Context& context, const tile::Map& map);
void lower_action(Context& context, const tile::Rearrange& rearrange);

// reductions.cpp
void lower_action(Context& context, const tile::Shuffle& shuffle);
void lower_action(Context& context, const tile::Reduce& reduce);
void lower_action(Context& context, const tile::Scan& scan);

// accesses.cpp
void lower_action(Context& context, const tile::Load& load);
void lower_action(Context& context, const tile::Store& store);
void lower_action(Context& context, const tile::Atomic& atomic);
void lower_action(Context& context, const tile::CopyAsync& copy);
void lower_action(Context& context, const tile::CopyCommit& commit);
void lower_action(Context& context, const tile::CopyWait& wait);

// search.cpp
void lower_action(Context& context, const tile::Search& search);
/// What `pv.offsets` says of the integers in a memory.
Interval range_of_elements(const Context& context, const tile::Memory& memory);

// products.cpp
void lower_action(Context& context, const tile::Mma& mma);
void lower_action(Context& context, const tile::Wgmma& wgmma);
void lower_action(Context& context, const tile::WgmmaWait& wait);

// tma.cpp
void lower_action(Context& context, const tile::TmaLoad& load);
void lower_action(Context& context, const tile::TmaStore& store);
void lower_action(Context& context, const tile::TmaStoreWait& wait);

// pipes.cpp
void lower_action(Context& context, const tile::PipeCall& call);

// inspection.cpp
void lower_action(Context& context, const tile::Require& require);
void lower_action(Context& context, const tile::AssertTags& assertion);
void lower_action(Context& context, const tile::Print& print);
void lower_action(Context& context, const tile::Hint& hint);

}  // namespace pavo::lowering
