// pavo.train._sandbox._linux: the steps by which a fork of the template becomes a sandbox.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <signal.h>
#include <sys/prctl.h>

#include "training/sandbox/isolation/isolation.h"
#include "training/sandbox/pager/guest.h"
#include "training/sandbox/pager/scheduling.h"
#include "training/sandbox/pager/userfault.h"

NB_MODULE(_linux, module) {
  using namespace pavo::sandbox;
  module.def("adopt_orphans", [] { checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl"); });
  module.def("die_with_parent", [] { checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "prctl"); });
  module.def("enter_namespaces", enter_namespaces);
  module.def("mount_private_view", mount_private_view);
  module.def("confine", confine);
  module.def("create_userfault", [](int device) { return Userfault::create(device).release(); });
  module.def("start_dropper", [] { return Dropper::start().release(); });
  module.def("install_gate", [] { return Gate::install().release(); });
  module.def("detach_library_data", detach_library_data);
  module.def("prefer_prompt_wakeups", prefer_prompt_wakeups);
  module.def("send_memory_and_sleep", send_memory_and_sleep);
}
