#include "sim/scope.h"

#include "base/text.h"
#include "ir/float_scalars.h"
#include "ir/offsets.h"

namespace pavo::sim {
namespace {

bool same_variable(const Expr& a, const Expr& b) {
  return a.hash() == b.hash() && a.name() == b.name();
}

}  // namespace

Scope::Scope(const Contract& contract, const Arguments& arguments) : contract_(&contract) {
  expect(arguments.dims.size() == contract.dims.size() &&
             arguments.tensors.size() == contract.tensors.size() &&
             arguments.scalars.size() == contract.scalars.size(),
         "the simulator's arguments do not match the contract");
  for (size_t i = 0; i < contract.tensors.size(); ++i) {
    const TensorParameter& parameter = contract.tensors[i];
    const Tensor& tensor = arguments.tensors[i];
    tensors_.emplace_back(parameter, tensor);
    bind(address_variable(parameter), tensors_.back().address());
    for (size_t axis = 0; axis < tensor.strides.size(); ++axis) {
      bind(stride_variable(parameter, static_cast<int>(axis)), tensor.strides[axis]);
    }
  }
  for (size_t i = 0; i < contract.scalars.size(); ++i) {
    const DType dtype = contract.scalars[i].dtype;
    const Scalar& value = arguments.scalars[i];
    bind(contract.scalars[i].variable(),
         is_float(dtype) ? sign_as(dtype, value.real) : value.integer);
  }
  bind(contract.dims, arguments.dims);
}

void Scope::bind(const Expr& variable, int64_t value) {
  for (auto binding = bindings_.rbegin(); binding != bindings_.rend(); ++binding) {
    if (same_variable(binding->first, variable)) {
      binding->second = value;
      return;
    }
  }
  bindings_.emplace_back(variable, value);
}

void Scope::bind(const Exprs& variables, std::span<const int64_t> values) {
  for (size_t i = 0; i < variables.size(); ++i) bind(variables[i], values[i]);
}

void Scope::read_outputs_from(const std::vector<TensorMemory>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].access() == Access::Out && !is_float(tensors[i].dtype()))
      tensors_[i] = tensors[i];
  }
}

int64_t Scope::operator()(const Expr& expr) const {
  if (expr.is_constant()) return expr.value();
  if (expr.kind() == Expr::Kind::Variable) return variable(expr);
  return pavo::evaluate(expr, [this](const Expr& leaf, const std::vector<int64_t>& index) {
    return leaf.kind() == Expr::Kind::Variable ? variable(leaf) : element(leaf, index);
  });
}

bool Scope::enumerate(std::span<const Binder> binders, const std::function<bool()>& visit) {
  if (binders.empty()) return visit();
  const Binder& binder = binders.front();
  const int64_t stop = (*this)(binder.stop);
  for (int64_t value = (*this)(binder.start); value < stop; ++value) {
    bind(binder.variable, value);
    if (!enumerate(binders.subspan(1), visit)) return false;
  }
  return true;
}

int64_t Scope::variable(const Expr& leaf) const {
  for (auto binding = bindings_.rbegin(); binding != bindings_.rend(); ++binding) {
    if (same_variable(binding->first, leaf)) return binding->second;
  }
  throw InternalError(text("the simulator has no value for `{}`", leaf.name()));
}

int64_t Scope::element(const Expr& leaf, const std::vector<int64_t>& index) const {
  for (const TensorMemory& tensor : tensors_) {
    if (tensor.name() != leaf.name()) continue;
    return tensor.contains(index) ? tensor.load(tensor.offset_of(index)) : tensor.fill();
  }
  if (const Offsets* offsets = searched_offsets(*contract_, leaf)) {
    const TensorMemory& tensor = tensors_[offsets->tensor];
    const auto offset = [&](int64_t sequence) {
      return tensor.load(tensor.offset_of(Index{sequence}));
    };
    return run_search(std::max<int64_t>(tensor.shape()[0] - 1, 0), offset, index.at(0),
                      index.at(1));
  }
  throw InternalError(text("the simulator has no tensor `{}`", leaf.name()));
}

}  // namespace pavo::sim
