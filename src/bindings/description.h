// A kernel's parameters as Python data, from which a tracer can work out the outputs' shapes
// without a launch.
#pragma once

#include <nanobind/nanobind.h>

#include "front/interface.h"

namespace pavo::bindings {

/// `contract` is that of the first instance. The result has two lists:
///
///   "parameters": (name, "In" | "Out" | "InOut" | a scalar's dtype, is optional, has a default,
///                  a scalar's default)
///   "instances":  {name: (dtype, extents)} for the tensors that are there
///
/// An extent is a Python expression over the inputs' shapes, such as "x[0] // 2". Throws a
/// UserError if the inputs do not determine one.
nanobind::dict describe(const front::Interface& interface, const Contract& contract);

}  // namespace pavo::bindings
