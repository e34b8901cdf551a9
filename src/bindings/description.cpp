#include "bindings/description.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "algebra/linear.h"
#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/signature.h"

namespace pavo::bindings {
namespace {

namespace nb = nanobind;

Exprs unsolved(const Expr& extent, const ExprMap<Expr>& solved) {
  Exprs dims = collect(extent, Expr::Kind::Variable);
  std::erase_if(dims, [&](const Expr& dim) { return solved.contains(dim); });
  return dims;
}

/// Each dim that the inputs determine, in terms of their extents.
ExprMap<Expr> solve_dims(const front::Instance& instance) {
  ExprMap<Expr> solved;
  for (bool grew = true; grew;) {
    grew = false;
    for (const std::optional<TensorParameter>& tensor : instance.tensors) {
      if (!tensor || tensor->access == Access::Out) continue;
      for (size_t axis = 0; axis < tensor->shape.size(); ++axis) {
        const Exprs dims = unsolved(tensor->shape[axis], solved);
        const auto line = dims.size() == 1 ? as_linear(tensor->shape[axis], dims[0]) : std::nullopt;
        if (!line) continue;
        const Expr extent = Expr::variable(text("{}[{}]", tensor->name, axis), {0, largest_dim});
        solved[dims[0]] = substitute((extent - line->offset) / line->scale, solved);
        grew = true;
      }
    }
  }
  return solved;
}

nb::dict describe_tensors(const front::Instance& instance) {
  const ExprMap<Expr> solved = solve_dims(instance);
  nb::dict tensors;
  for (const std::optional<TensorParameter>& tensor : instance.tensors) {
    if (!tensor) continue;
    std::vector<std::string> extents;
    for (const Expr& extent : tensor->shape) {
      if (const Exprs dims = unsolved(extent, solved); !dims.empty()) {
        runtime::refuse(
            text("the inputs do not determine dim `{}` of `{}`", dims[0].name(), tensor->name),
            "an operator allocates its outputs; to pass one in, make it a `pv.InOut`",
            tensor->span);
      }
      extents.push_back(to_string(substitute(extent, solved)));
    }
    tensors[tensor->name.c_str()] = nb::make_tuple(name(tensor->dtype), extents);
  }
  return tensors;
}

}  // namespace

nb::dict describe(const front::Interface& interface, const Contract& contract) {
  nb::list parameters;
  auto scalar = contract.scalars.begin();
  for (const front::Interface::Formal& formal : interface.parameters) {
    std::optional<double> fallback;
    const std::string_view kind =
        formal.access ? runtime::spell(*formal.access) : name(scalar->dtype);
    if (!formal.access) fallback = (scalar++)->default_value;
    parameters.append(
        nb::make_tuple(formal.name, kind, formal.optional, formal.has_default, fallback));
  }
  nb::list instances;
  for (const front::Instance& instance : interface.instances) {
    instances.append(describe_tensors(instance));
  }
  nb::dict description;
  description["parameters"] = parameters;
  description["instances"] = instances;
  return description;
}

}  // namespace pavo::bindings
