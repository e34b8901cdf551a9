#include "front/signature.h"

#include <algorithm>
#include <cmath>

#include "algebra/linear.h"
#include "front/views.h"

namespace pavo::front {
namespace {

constexpr const char* annotation_hint =
    "write pv.In[dtype, dims...], pv.Out[...], pv.InOut[...], a dtype such as pv.f32, or pv.Const";

bool is_listed(const Exprs& list, const Expr& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

/// The dims that a launch can work out, by solving one axis after another.
Exprs derivable_dims(const Contract& contract) {
  Exprs known;
  for (bool grew = true; grew;) {
    grew = false;
    for (const TensorParameter& tensor : contract.tensors) {
      for (const Expr& extent : tensor.shape) {
        Exprs unknown = collect(extent, Expr::Kind::Variable);
        std::erase_if(unknown, [&](const Expr& dim) { return is_listed(known, dim); });
        if (unknown.size() != 1 || !as_linear(extent, unknown[0])) continue;
        known.push_back(unknown[0]);
        grew = true;
      }
    }
  }
  return known;
}

class SignatureReader {
 public:
  SignatureReader(Interpreter& interpreter, Builder& builder, const KernelFile& file)
      : interpreter_(interpreter),
        builder_(builder),
        file_(file),
        contract_(builder.kernel.contract) {}

  Object declare(const syntax::Parameter& parameter, const Constants& constants) {
    builder_.span = parameter.span;
    if (!parameter.annotation || parameter.variadic) {
      builder_.fail(text("the parameter `{}` needs a type", parameter.name), annotation_hint);
    }
    if (is_absent(parameter)) return {};
    const Object given = parameter.default_value ? evaluate(*parameter.default_value) : Object();
    const Object type = evaluate(*parameter.annotation);
    if (const auto* element = type.as<ElementType>())
      return scalar(parameter, element->dtype, given);
    const auto* annotation = type.as<Annotation>();
    if (annotation == nullptr) {
      builder_.fail(text("{} is not a parameter's type", builder_.describe(type)), annotation_hint);
    }
    return annotation->access ? tensor(parameter, *annotation, given)
                              : constant(parameter, *annotation, given, constants);
  }

  void describe(const syntax::Parameter& parameter, Interface& interface) {
    const Object type = parameter.annotation ? evaluate(*parameter.annotation) : Object();
    const auto* annotation = type.as<Annotation>();
    if (annotation != nullptr && !annotation->access) {
      return interface.constants.push_back(parameter.name);
    }
    Interface::Formal& formal = interface.parameters.emplace_back(
        Interface::Formal{.name = parameter.name,
                          .span = parameter.span,
                          .has_default = parameter.default_value.has_value()});
    const bool is_tensor = declare(parameter, {}).as<View>() != nullptr;
    std::optional<TensorParameter>& tensor = interface.instances[0].tensors.emplace_back();
    if (is_tensor) tensor = contract_.tensors.back();
    if (annotation == nullptr) return;
    formal.access = annotation->access;
    formal.optional = annotation->optional;
    if (!formal.optional) return;
    builder_.generics.push_back({parameter.name, parameter.span, {tensor_present, tensor_absent}});
  }

  void list_dims() {
    const Exprs known = derivable_dims(contract_);
    for (const TensorParameter& tensor : contract_.tensors) {
      builder_.span = tensor.span;
      for (const Expr& extent : tensor.shape) {
        for (const Expr& dim : collect(extent, Expr::Kind::Variable)) {
          if (is_listed(known, dim)) continue;
          builder_.fail(
              text("a launch cannot work out the dim `{}` from the tensors' shapes", dim.name()),
              "some axis must be that dim, or a multiple of it plus dims that are known");
        }
      }
    }
    auto declared = builder_.declared_dims;
    std::stable_sort(declared.begin(), declared.end(),
                     [](const auto& a, const auto& b) { return a.second.line < b.second.line; });
    for (const auto& [dim, span] : declared) {
      if (is_listed(known, dim)) contract_.dims.push_back(dim);
    }
  }

 private:
  Object evaluate(const syntax::Expression& expression) {
    return interpreter_.evaluate_constant(file_, expression);
  }

  bool is_absent(const syntax::Parameter& parameter) const {
    const auto found = builder_.generic_values.find(parameter.name);
    return found != builder_.generic_values.end() && found->second == tensor_absent;
  }

  template <typename List>
  int add(Parameter::Kind kind, List& list, typename List::value_type entry) {
    contract_.parameters.push_back({kind, static_cast<int>(list.size())});
    list.push_back(std::move(entry));
    return contract_.parameters.back().index;
  }

  Object tensor(const syntax::Parameter& parameter, const Annotation& annotation,
                const Object& given) {
    const Objects& items = annotation.items;
    if (parameter.default_value && given.is_none() && !annotation.optional) {
      builder_.fail("only an optional tensor can default to None",
                    text("write `{}: pv.In[pv.f32, M, N] | None = None`", parameter.name));
    }
    if (items.size() < 2 || items[0].as<ElementType>() == nullptr || !given.is_none()) {
      builder_.fail("a tensor has a dtype, then at least one dim, and no default",
                    text("write `{}: pv.In[pv.f32, M, N]`", parameter.name));
    }
    TensorParameter tensor{parameter.name, parameter.span, *annotation.access,
                           items[0].as<ElementType>()->dtype};
    for (size_t i = 1; i < items.size(); ++i) {
      const auto* extent = items[i].as<Integer>();
      if (extent == nullptr || literal(items[i]).value_or(1) < 1) {
        builder_.fail(text("{} cannot be the extent of an axis", builder_.describe(items[i])),
                      "use dims from pv.dims, positive integers, and arithmetic on them");
      }
      tensor.shape.push_back(extent->value);
    }
    const int index = add(Parameter::Kind::Tensor, contract_.tensors, tensor);
    return whole_view(builder_, {tile::Space::Global, index});
  }

  Object scalar(const syntax::Parameter& parameter, DType dtype, const Object& given) {
    const ScalarParameter scalar{parameter.name, parameter.span, dtype, literal_real(given)};
    const Interval range = is_float(dtype) ? Interval{} : range_of(dtype);
    const bool fits = is_float(dtype) ? scalar.default_value.has_value()
                                      : literal(given) && *literal(given) >= range.low &&
                                            *literal(given) <= range.high &&
                                            std::fabs(*scalar.default_value) < 0x1p53;
    if (parameter.default_value && !fits) {
      builder_.span = parameter.default_value->span;
      builder_.fail(
          text("{} cannot be the default of a {} parameter", builder_.describe(given), name(dtype)),
          "use a constant of that type");
    }
    builder_.span = parameter.span;
    const Override mode(builder_.mode, Mode::Device);
    const int index = add(Parameter::Kind::Scalar, contract_.scalars, scalar);
    const ValueId value = builder_.emit_value(tile::ScalarArgument{index}, dtype, {});
    builder_.kernel.values[value].name = parameter.name;
    if (is_float(dtype)) return Tile{value};
    builder_.scalars[scalar.variable()] = value;
    return Integer{scalar.variable(), dtype == DType::Bool};
  }

  int64_t constant_value(const Object& object) const {
    if (literal(object)) return *literal(object);
    builder_.fail(
        text("a pv.Const is an integer or a bool, but this is {}", builder_.describe(object)),
        "make other values module constants, or run-time parameters such as pv.f32");
  }

  Object constant(const syntax::Parameter& parameter, const Annotation& annotation,
                  const Object& given, const Constants& constants) {
    ConstantParameter constant{parameter.name, parameter.span};
    for (const Object& choice : annotation.items)
      constant.choices.push_back(constant_value(choice));
    builder_.span = parameter.span;
    if (parameter.default_value) {
      constant.default_span = builder_.span = parameter.default_value->span;
      constant.value = constant_value(given);
    } else if (!constants.contains(parameter.name)) {
      builder_.fail(text("the constant `{}` has no value", parameter.name),
                    text("give it a default, or pass -D {}=VALUE", parameter.name));
    }
    if (constants.contains(parameter.name)) constant.value = constants.at(parameter.name);
    if (!is_integer_value(constant.value)) {
      builder_.fail(
          text("`{}` is a pv.Const, but is given {}", parameter.name, spell_value(constant.value)),
          "pass an integer or a bool", FindingKind::Usage);
    }
    const bool is_bool = parameter.default_value && given.as<Integer>()->is_bool;
    if (is_bool && constant.value != 0 && constant.value != 1) {
      builder_.fail(text("`{}` is a bool, but is given {}", parameter.name, constant.value),
                    "pass 0 or 1", FindingKind::Usage);
    }
    add(Parameter::Kind::Constant, contract_.constants, constant);
    return Integer{constant.value, is_bool};
  }

  Interpreter& interpreter_;
  Builder& builder_;
  const KernelFile& file_;
  Contract& contract_;
};

}  // namespace

Interface read_parameters(Interpreter& interpreter, Builder& builder, const KernelFile& file,
                          const syntax::Statement& kernel) {
  SignatureReader reader(interpreter, builder, file);
  Interface interface{.instances = {Instance{}}};
  for (const syntax::Parameter& parameter : kernel.parameters)
    reader.describe(parameter, interface);
  interface.generics = builder.generics;
  return interface;
}

Variables declare_parameters(Interpreter& interpreter, Builder& builder, const KernelFile& file,
                             const syntax::Statement& kernel, const Constants& constants) {
  SignatureReader reader(interpreter, builder, file);
  Variables variables;
  for (const syntax::Parameter& parameter : kernel.parameters) {
    variables[parameter.name] = reader.declare(parameter, constants);
  }
  reader.list_dims();
  return variables;
}

std::optional<int> declared_warps(Interpreter& interpreter, Builder& builder,
                                  const KernelFile& file, const syntax::Expression& decorator) {
  if (decorator.kind != syntax::Expression::Kind::Call) return std::nullopt;
  std::optional<int> warps;
  for (size_t i = 1; i < decorator.children.size(); ++i) {
    const syntax::Expression& option = decorator.children[i];
    builder.span = option.span;
    const bool is_keyword = option.kind == syntax::Expression::Kind::Keyword;
    if (is_keyword && option.text == "fallback") continue;
    if (!is_keyword || option.text != "warps" || warps) {
      builder.fail("the options of a kernel are `warps` and `fallback`",
                   "write @pv.kernel(warps=4)");
    }
    Object value = interpreter.evaluate_constant(file, option.children[0]);
    if (value.is_none()) continue;
    if (const auto* name = value.as<String>()) {
      const auto& constants = builder.kernel.contract.constants;
      const auto named = std::find_if(constants.begin(), constants.end(),
                                      [&](const auto& each) { return each.name == name->value; });
      if (named == constants.end()) {
        builder.fail(text("`warps` names `{}`, which is not a pv.Const parameter", name->value),
                     text("add the parameter `{}: pv.Const = 4`", name->value));
      }
      value = Integer{named->value};
    }
    if (literal(value).value_or(0) < 1) {
      builder.fail(text("`warps` must be a positive constant, but is {}", builder.describe(value)),
                   "write @pv.kernel(warps=4)");
    }
    warps = static_cast<int>(std::min(*literal(value), largest_dim));
  }
  return warps;
}

}  // namespace pavo::front
