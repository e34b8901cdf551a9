#include "front/scratch.h"

#include <algorithm>

#include "base/text.h"

namespace pavo::front {

std::string unused_name(const Builder& builder, const std::string& stem) {
  const Contract& contract = builder.kernel.contract;
  const auto is_taken = [&](const std::string& name) {
    return find_tensor(contract, name) ||
           std::ranges::count(contract.scalars, name, &ScalarParameter::name) > 0 ||
           std::ranges::count(contract.dims, name, &Expr::name) > 0;
  };
  std::string name = stem;
  for (int copy = 2; is_taken(name); ++copy) name = text("{}_{}", stem, copy);
  return name;
}

int declare_scratch(Builder& builder, const std::string& stem, DType dtype, Exprs shape) {
  Contract& contract = builder.kernel.contract;
  const int index = static_cast<int>(contract.tensors.size());
  contract.tensors.push_back(
      {unused_name(builder, stem), builder.span, Access::Out, dtype, std::move(shape), true});
  contract.parameters.push_back({Parameter::Kind::Tensor, index});
  return index;
}

void name_scratch(Builder& builder, const std::string& variable, const Object& value) {
  const auto* view = value.as<View>();
  if (view == nullptr || !builder.program) return;
  if (builder.program->nameless.erase(view->memory.index) == 0) return;
  std::string& name = builder.kernel.contract.tensors[view->memory.index].name;
  name.clear();
  name = unused_name(builder, variable);
}

}  // namespace pavo::front
