// Pipes as mbarriers: for each stage, one that says it is full and one that says it is empty.
//
// Every running thread of the producer arrives on the full barrier, which also counts the bytes of
// TMA loads. Every running warp of the consumers arrives on the empty barrier, in each block that a
// multicast into the pipe reaches. So nobody can be lapped, and one bit of phase is enough.
//
// A consumer must not arrive on a partner's empty barrier until its last phase is over. It knows so
// from that partner's share of a multicast. If a slot may have none, each commit also arrives on
// the partners' full barriers.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// Whether a role does nothing that needs more than its first thread.
bool runs_on_one_thread(const tile::Kernel& kernel, OpId role);

/// Run by one thread before anything else.
void initialise_pipes(Context& context);
/// The stage and phase at which a ring starts.
Regs first_cursor(Builder& builder, bool producer);
/// Run by each crew before its first item. The cursors carry on from item to item.
void start_cursors(Context& context);

}  // namespace pavo::lowering
