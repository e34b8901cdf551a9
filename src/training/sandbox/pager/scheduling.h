// A fault passes from the worker to the pager and back. On a busy machine each would wait for
// another program's time slice to end, which takes a hundred times longer than the fault's service.
#pragma once

namespace pavo::sandbox {

/// Asks for short slices, with which the calling thread runs as soon as it wakes and gets no larger
/// share. Threads that it starts are scheduled as usual. Linux before 6.12 ignores the request.
void prefer_prompt_wakeups();

/// Lets other threads go first, without starving the calling one. There is no way back.
void step_aside();

}  // namespace pavo::sandbox
