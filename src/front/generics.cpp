#include "front/generics.h"

#include <algorithm>

#include "front/signature.h"

namespace pavo::front {
namespace {

constexpr size_t most_combinations = 4096;

/// The parameter list as it reads for these values. Other generics take their first.
Interface probe(const KernelFile& file, const syntax::Statement& kernel, const Constants& values) {
  Builder builder;
  builder.generic_values = values;
  builder.probing = true;
  Interpreter interpreter(builder);
  try {
    return read_parameters(interpreter, builder, file, kernel);
  } catch (const ExprOverflow& overflow) {
    builder.fail(overflow.what(), "use smaller constants");
  }
}

std::vector<Constants> combinations(const std::vector<Generic>& generics) {
  std::vector<Constants> all = {{}};
  for (const Generic& generic : generics) {
    if (all.size() * generic.values.size() > most_combinations) {
      throw UserError(FindingKind::Resource, generic.span,
                      text("the generics have more than {} combinations", most_combinations),
                      "list fewer values, or make some of them pv.Const parameters");
    }
    std::vector<Constants> longer;
    for (const Constants& start : all) {
      for (const int64_t value : generic.values) longer.emplace_back(start)[generic.name] = value;
    }
    all = std::move(longer);
  }
  return all;
}

/// All that a call's tensors can show of an instance.
std::vector<int64_t> appearance(const Instance& instance) {
  std::vector<int64_t> marks;
  for (const std::optional<TensorParameter>& tensor : instance.tensors) {
    marks.push_back(tensor ? dtype_value(tensor->dtype) : tensor_absent);
    if (!tensor) continue;
    for (const Expr& extent : tensor->shape) {
      marks.push_back(extent.is_constant() ? extent.value() : 0);
    }
  }
  return marks;
}

void check_names(const Interface& interface, const syntax::Statement& kernel) {
  for (const syntax::Parameter& parameter : kernel.parameters) {
    for (const Generic& generic : interface.generics) {
      if (generic.name != parameter.name || generic.values[0] == tensor_present) continue;
      throw UserError(FindingKind::Type, parameter.span,
                      text("`{}` is the name of both a parameter and a generic", generic.name),
                      "rename one of them");
    }
  }
}

}  // namespace

Object declare_generic(Builder& builder, const std::string& name, std::vector<int64_t> values) {
  if (values.empty() || std::set(values.begin(), values.end()).size() != values.size()) {
    builder.fail(text("`{}` needs at least one value, and each only once", name),
                 R"(write pv.dtypes("F", pv.f16, pv.bf16) or pv.dims("D", values=(64, 128)))");
  }
  const auto earlier = std::ranges::find(builder.generics, name, &Generic::name);
  if (earlier == builder.generics.end()) {
    builder.generics.push_back({name, builder.span, values});
  } else if (earlier->values != values) {
    throw UserError(Finding{FindingKind::Type,
                            builder.span,
                            text("`{}` is declared twice, with different values", name),
                            "declare it once and import it, or rename one",
                            {{earlier->span, "it is also declared here"}}});
  }

  const auto bound = builder.generic_values.find(name);
  const bool is_bound =
      bound != builder.generic_values.end() && std::ranges::count(values, bound->second) > 0;
  if (!is_bound && !builder.probing) {
    return Unusable{text("a launch cannot work out `{}` from the tensors that it is given", name),
                    "it must decide a tensor's dtype, or an axis that has no other dim; "
                    "a pv.Const parameter need not"};
  }
  const int64_t value = is_bound ? bound->second : values[0];
  if (is_integer_value(value)) return Integer{value};
  return ElementType{static_cast<DType>(value - dtype_value(DType::Bool))};
}

Interface read_interface(const KernelFile& file, const syntax::Statement& kernel) {
  Interface interface = probe(file, kernel, {});
  if (interface.generics.empty()) return interface;
  check_names(interface, kernel);
  interface.instances.clear();
  std::map<std::vector<int64_t>, size_t> positions;
  for (const Constants& values : combinations(interface.generics)) {
    Instance instance{values, probe(file, kernel, values).instances[0].tensors};
    const auto [place, is_new] = positions.emplace(appearance(instance), positions.size());
    if (is_new) interface.instances.push_back(std::move(instance));
    // No call can tell apart two combinations that look alike, so their differences stay open.
    std::erase_if(interface.instances[place->second].values,
                  [&](const auto& entry) { return values.at(entry.first) != entry.second; });
  }
  return interface;
}

}  // namespace pavo::front
