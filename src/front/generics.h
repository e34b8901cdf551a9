// Declaring generics, and finding the instances that they give a kernel.
#pragma once

#include "front/builder.h"
#include "front/files.h"
#include "front/interface.h"

namespace pavo::front {

/// What the name of a `pv.dtypes`, or of a dim with `values`, stands for in this instance.
Object declare_generic(Builder& builder, const std::string& name, std::vector<int64_t> values);

/// Reads the parameter list once for each combination of the generics that it mentions.
Interface read_interface(const KernelFile& file, const syntax::Statement& kernel);

}  // namespace pavo::front
