// A kernel's decorator and parameter list, as the first part of its contract.
#pragma once

#include "front/front.h"
#include "front/interpreter.h"

namespace pavo::front {

/// Fills in the contract's parameters and dims. Returns what the parameters' names stand for.
Variables declare_parameters(Interpreter& interpreter, Builder& builder, const KernelFile& file,
                             const syntax::Statement& kernel, const Constants& constants);

/// Declares only the tensors and scalars. The result has the one instance that the builder is for.
Interface read_parameters(Interpreter& interpreter, Builder& builder, const KernelFile& file,
                          const syntax::Statement& kernel);

/// The `warps=` of `@pv.kernel(...)`.
std::optional<int> declared_warps(Interpreter& interpreter, Builder& builder,
                                  const KernelFile& file, const syntax::Expression& decorator);

}  // namespace pavo::front
