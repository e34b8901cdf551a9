// `@pv.kernel(fallback=other)`: a second kernel, for the launches that the first cannot take.
#pragma once

#include <string>

#include "front/files.h"
#include "front/interface.h"

namespace pavo::front {

/// Empty if there is none. It must be an earlier kernel of the file, with no fallback of its own.
std::string declared_fallback(const KernelFile& file, const syntax::Binding& kernel);

/// Fails at `kernel` unless it takes every call that its fallback does, and no other instance.
void check_same_calls(const Interface& own, const Interface& fallback, const Span& kernel);

/// Those of `constants` that a kernel with this interface has.
Constants constants_for(const Interface& interface, Constants constants);

}  // namespace pavo::front
