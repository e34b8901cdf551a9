// `pavo._native.Graph`, which the PyTorch front end fills in.
#pragma once

#include <nanobind/nanobind.h>

namespace pavo::bindings {

void bind_graph(nanobind::module_& module);

}  // namespace pavo::bindings
