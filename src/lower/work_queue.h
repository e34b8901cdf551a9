// `schedule="dynamic"`: who draws from the work queue, and how many read what it drew.
#pragma once

#include "lower/context.h"

namespace pavo::lowering {

/// Run by one thread before anything else.
void initialise_queue(Context& context);
/// Empty unless the schedule is dynamic.
std::optional<thread::WorkLoop::Queue> queue_of_crew(Context& context);

}  // namespace pavo::lowering
