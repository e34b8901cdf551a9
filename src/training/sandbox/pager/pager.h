// The pager: one process for all of a template's sandboxes, with a thread for each.
//
// A request is a `Policy` with the descriptors of `Connections`. The answer, on the first of them,
// is "ok" or what went wrong.
#pragma once

namespace pavo::sandbox {

/// `image` is the socket of a fork of the template that never runs again, so that its pages are a
/// fixed base for deltas. It sends its /proc/self/mem. The pager exits when either socket closes.
[[noreturn]] void run_pager(int requests, int image, int image_process);

}  // namespace pavo::sandbox
