#include "runtime/signature.h"

#include <algorithm>

#include "algebra/linear.h"
#include "base/text.h"
#include "ir/float_scalars.h"
#include "ir/launch.h"
#include "runtime/errors.h"
#include "runtime/overlap.h"
#include "runtime/requirements.h"

namespace pavo::runtime {
namespace {

constexpr int64_t unknown = std::numeric_limits<int64_t>::min();

void check_dim(const Expr& dim, int64_t value, const TensorParameter* source, int axis) {
  const Interval range = dim.range();
  const int64_t most = std::min(range.high, largest_dim);
  if (value >= range.low && value <= most) return;
  const std::string origin = source == nullptr
                                 ? text("it is {}", value)
                                 : text("axis {} of `{}` makes it {}", axis, source->name, value);
  refuse(text("dim `{}` must be from {} to {}, but {}", dim.name(), range.low, most, origin),
         value == 0 ? text("`pv.dims(\"{}\", min=0)` admits an empty axis", dim.name()) : "",
         source == nullptr ? Span{} : source->span);
}

/// No tensor has an extent that overflows, so the largest value stands for those.
int64_t saturated(const Formula& formula, const Call& call) {
  try {
    return formula(call.slots);
  } catch (const ExprOverflow&) {
    return Interval::infinity;
  }
}

void check_size(const TensorParameter& parameter, const TensorView& tensor) {
  const ByteRange range = byte_range(tensor);
  const bool fits = tensor.element_count() <= largest_tensor_bytes / size_in_bytes(tensor.dtype) &&
                    range.end <= largest_tensor_bytes + range.begin;
  if (fits) return;
  refuse(text("`{}` must span fewer than 2^48 bytes, but has shape ({}) and strides ({})",
              parameter.name, join(tensor.extents()),
              join(std::span(tensor.strides).first(tensor.rank))),
         {}, parameter.span);
}

}  // namespace

std::string spell(const Exprs& shape) {
  return join(shape, ", ", [](const Expr& extent) { return to_string(extent); });
}

std::string_view spell(Access access) {
  if (access == Access::In) return "In";
  return access == Access::Out ? "Out" : "InOut";
}

void refuse_dtype(const TensorParameter& parameter, std::string_view actual) {
  refuse(text("`{}` must have dtype {}, but has {}", parameter.name, name(parameter.dtype), actual),
         {}, parameter.span);
}

void refuse_rank(const TensorParameter& parameter, int actual) {
  refuse(text("`{}` must have rank {}, with shape ({}), but has rank {}", parameter.name,
              parameter.shape.size(), spell(parameter.shape), actual),
         {}, parameter.span);
}

Signature::Signature(const Contract& contract) : contract_(contract) {
  const auto add_slot = [&](const Expr& variable) {
    const bool fresh = slots_.emplace(variable, slots_.size()).second;
    expect(fresh, "two of a kernel's dims and parameters have one name");
  };
  for (const Expr& dim : contract.dims) add_slot(dim);
  for (const ScalarParameter& scalar : contract.scalars) add_slot(scalar.variable());
  for (const TensorParameter& tensor : contract.tensors) {
    if (tensor.shape.size() > max_rank) {
      refuse(text("`{}` has more than {} axes", tensor.name, max_rank), {}, tensor.span);
    }
    address_slots_.push_back(static_cast<int>(slots_.size()));
    add_slot(address_variable(tensor));
    for (int axis = 0; axis < tensor.shape.size(); ++axis) add_slot(stride_variable(tensor, axis));
  }

  for (int tensor = 0; tensor < contract.tensors.size(); ++tensor) {
    const Exprs& shape = contract.tensors[tensor].shape;
    extents_.emplace_back();
    for (int axis = 0; axis < shape.size(); ++axis) {
      extents_.back().push_back(formula(shape[axis]));
      add_equations(tensor, axis);
    }
  }
  // Where arguments disagree, the plainest reading wins and the others are blamed.
  std::stable_sort(equations_.begin(), equations_.end(), [&](const auto& a, const auto& b) {
    const auto order = [&](const Equation& equation) {
      const bool output = contract.tensors[equation.tensor].access == Access::Out;
      return std::pair(output, equation.needs.size());
    };
    return order(a) < order(b);
  });
  for (const Requirement& requirement : contract.requirements) add_requirement(requirement);
}

void Signature::add_equations(int tensor, int axis) {
  const Expr& extent = contract_.tensors[tensor].shape[axis];
  const Exprs dims = collect(extent, Expr::Kind::Variable);
  for (const Expr& dim : dims) {
    const std::optional<Linear> line = as_linear(extent, dim);
    if (!line) continue;
    std::vector<int> needs;
    for (const Expr& other : dims) {
      if (!(other == dim)) needs.push_back(slots_.at(other));
    }
    equations_.push_back(
        {tensor, axis, slots_.at(dim), needs, formula(line->scale), formula(line->offset)});
  }
}

void Signature::add_requirement(const Requirement& requirement) {
  const auto reads = [](const Expr& expr) { return !collect(expr, Expr::Kind::Apply).empty(); };
  bool reads_tensors = reads(requirement.condition);
  for (const Binder& binder : requirement.binders) {
    reads_tensors = reads_tensors || reads(binder.start) || reads(binder.stop);
  }
  if (reads_tensors) content_requirements_.push_back(requirement);
  if (!requirement.binders.empty()) {
    if (!reads_tensors) quantified_requirements_.push_back(requirement);
    return;
  }
  const Expr& whole = requirement.condition;
  for (const Expr& part : whole.kind() == Expr::Kind::And ? whole.operands() : Exprs{whole}) {
    if (!reads(part)) conditions_.emplace_back(formula(part), &requirement);
  }
}

void Signature::solve(Call& call, const NamedIntegers& dims) const {
  call.slots.assign(slots_.size(), unknown);
  for (const auto& [name, value] : dims) {
    const auto dim = std::find_if(contract_.dims.begin(), contract_.dims.end(),
                                  [&name = name](const Expr& each) { return each.name() == name; });
    if (dim == contract_.dims.end()) {
      refuse(text("there is no dim `{}`", name), "the kernel's dims are " + spell(contract_.dims));
    }
    check_dim(*dim, value, nullptr, 0);
    call.slots[dim - contract_.dims.begin()] = value;
  }
  check_types(call);
  check_scalars(call);
  solve_dims(call);
  check_shapes(call);
  for (const auto& [condition, requirement] : conditions_) {
    bool holds = false;
    try {
      holds = condition(call.slots) != 0;
    } catch (const ExprOverflow&) {
      refuse_overflow(*requirement);
    }
    if (holds) continue;
    std::vector<std::string> values;
    for (size_t i = 0; i < call.scalars.size(); ++i) {
      const ScalarParameter& scalar = contract_.scalars[i];
      if (!is_float(scalar.dtype) || !contains(requirement->condition, scalar.variable())) continue;
      values.push_back(text("{}={}", scalar.name, call.scalars[i].real));
    }
    if (!values.empty()) {
      for (const auto& [name, value] : integers(call)) {
        if (contains(requirement->condition, Expr::variable(name)))
          values.push_back(text("{}={}", name, value));
      }
      refuse(text("the kernel requires `{}`, which is false for {}", requirement->source,
                  join(values, " ")),
             {}, requirement->span);
    }
    refuse_violation(*requirement, {integers(call)});
  }
  for (const Requirement& requirement : quantified_requirements_) {
    check_requirement(requirement, contract_, integers(call), {});
  }
}

void Signature::check_types(Call& call) const {
  const TensorParameter* first = nullptr;
  for (size_t i = 0; i < call.tensors.size(); ++i) {
    if (!call.tensors[i]) continue;
    const TensorParameter& parameter = contract_.tensors[i];
    const TensorView& tensor = *call.tensors[i];
    if (tensor.dtype != parameter.dtype) refuse_dtype(parameter, name(tensor.dtype));
    if (tensor.rank != parameter.shape.size()) refuse_rank(parameter, tensor.rank);
    if (first == nullptr) {
      first = &parameter;
      call.device = tensor.device;
    } else if (tensor.device != call.device) {
      refuse(text("`{}` must be on the same device as `{}`, {}, but is on {}", parameter.name,
                  first->name, to_string(call.device), to_string(tensor.device)),
             {}, parameter.span);
    }
  }
}

void Signature::check_scalars(Call& call) const {
  for (size_t i = 0; i < call.scalars.size(); ++i) {
    const ScalarParameter& parameter = contract_.scalars[i];
    const int64_t value = is_float(parameter.dtype) ? sign_as(parameter.dtype, call.scalars[i].real)
                                                    : call.scalars[i].integer;
    const Interval range = range_of(parameter.dtype);
    if (value < range.low || value > range.high) {
      refuse(text("`{}` must fit {}, from {} to {}, but is {}", parameter.name,
                  name(parameter.dtype), range.low, range.high, value),
             {}, parameter.span);
    }
    call.slots[contract_.dims.size() + i] = value;
  }
}

void Signature::solve_dims(Call& call) const {
  const auto is_unknown = [&](int dim) { return call.slots[dim] == unknown; };
  const auto dims = std::span(call.slots).first(contract_.dims.size());
  for (auto left = std::count(dims.begin(), dims.end(), unknown); left > 0;) {
    const auto before = left;
    int idle = -1;  // A dim that an empty axis multiplies, and so says nothing of.
    for (const Equation& equation : equations_) {
      const std::optional<TensorView>& tensor = call.tensors[equation.tensor];
      if (!tensor || !is_unknown(equation.dim)) continue;
      if (std::any_of(equation.needs.begin(), equation.needs.end(), is_unknown)) continue;
      const int64_t scale = saturated(equation.scale, call);
      if (scale == 0) {
        idle = equation.dim;
        continue;
      }
      // An extent that is no multiple still gives a value, which `check_shapes` then rejects.
      const int64_t rest = tensor->shape[equation.axis] - saturated(equation.offset, call);
      const int64_t value = scale == 1 ? rest : ceil_div(rest, scale);
      check_dim(contract_.dims[equation.dim], value, &contract_.tensors[equation.tensor],
                equation.axis);
      dims[equation.dim] = value;
      --left;
    }
    if (left < before) continue;
    if (idle < 0) {
      const Expr& dim = contract_.dims[std::find(dims.begin(), dims.end(), unknown) - dims.begin()];
      refuse(text("the arguments do not determine dim `{}`", dim.name()),
             "pass a tensor that has it as an axis or, on the command line, give it with --shape");
    }
    dims[idle] = contract_.dims[idle].range().low;
    --left;
  }
}

void Signature::check_shapes(const Call& call) const {
  for (size_t i = 0; i < call.tensors.size(); ++i) {
    if (!call.tensors[i]) continue;
    const TensorParameter& parameter = contract_.tensors[i];
    for (int axis = 0; axis < parameter.shape.size(); ++axis) {
      const int64_t wanted = saturated(extents_[i][axis], call);
      const int64_t actual = call.tensors[i]->shape[axis];
      if (actual == wanted) continue;
      const Expr& extent = parameter.shape[axis];
      const std::string rule = extent.is_constant() ? "" : to_string(extent) + " = ";
      refuse(text("axis {} of `{}` must have extent {}{}, but has {}", axis, parameter.name, rule,
                  wanted, actual),
             describe_shapes(call), parameter.span);
    }
  }
}

std::string Signature::describe_shapes(const Call& call) const {
  std::vector<std::string> parts;
  for (size_t i = 0; i < call.tensors.size(); ++i) {
    if (!call.tensors[i]) continue;
    const TensorParameter& parameter = contract_.tensors[i];
    parts.push_back(text("`{}` is ({}) = ({})", parameter.name, spell(parameter.shape),
                         join(call.tensors[i]->extents())));
  }
  return join(parts, "; ");
}

std::vector<int64_t> Signature::shape_of(const Call& call, int tensor) const {
  const TensorParameter& parameter = contract_.tensors[tensor];
  std::vector<int64_t> shape;
  shape.reserve(parameter.shape.size());
  for (const Formula& extent : extents_[tensor]) shape.push_back(saturated(extent, call));
  if (std::any_of(shape.begin(), shape.end(), [](int64_t extent) { return extent < 0; })) {
    refuse(text("`{}` would have a negative extent: ({}) is ({})", parameter.name,
                spell(parameter.shape), join(shape)),
           {}, parameter.span);
  }
  check_size(parameter, TensorView::dense(parameter.dtype, shape, false));
  return shape;
}

NamedIntegers Signature::integers(const Call& call) const {
  NamedIntegers values;
  for (const Expr& dim : contract_.dims) values.emplace_back(dim.name(), call.slots[values.size()]);
  for (size_t i = 0; i < call.scalars.size(); ++i) {
    const ScalarParameter& scalar = contract_.scalars[i];
    if (has_variable(contract_, scalar))
      values.emplace_back(scalar.name, call.slots[contract_.dims.size() + i]);
  }
  return values;
}

void Signature::check_memory(Call& call) const {
  for (int tensor = 0; tensor < call.tensors.size(); ++tensor) check_layout(call, tensor);
  for (int tensor = 0; tensor < call.tensors.size(); ++tensor) {
    if (contract_.tensors[tensor].access != Access::In) check_overlap(call, tensor);
  }
}

void Signature::check_layout(Call& call, int index) const {
  const TensorParameter& parameter = contract_.tensors[index];
  TensorView& tensor = call.tensors[index].value();
  const auto fail = [&](const std::string& rule, const char* hint) {
    refuse(text("`{}` {}", parameter.name, rule), hint, parameter.span);
  };
  const bool empty = tensor.empty();
  const int last = tensor.rank - 1;
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (empty || tensor.shape[axis] == 1) {
      tensor.strides[axis] = axis == last ? 1 : padded_row_length(tensor.dtype, tensor.shape[last]);
    }
    call.slots[address_slots_[index] + 1 + axis] = tensor.strides[axis];
  }
  if (empty) tensor.data = nullptr;
  call.slots[address_slots_[index]] = tensor.address();
  if (empty) return;

  if (last >= 0 && tensor.strides[last] != 1) {
    fail(text("must have stride 1 on its last axis, but has stride {}", tensor.strides[last]),
         "pass a contiguous copy");
  }
  check_size(parameter, tensor);
  if (tensor.data == nullptr) fail("must have memory, but its address is null", "");
  const int size = size_in_bytes(tensor.dtype);
  if (tensor.address() % size != 0) {
    fail(text("must be aligned to its elements' {} bytes, but its address is {:#x}", size,
              tensor.address()),
         "pass a copy");
  }
  if (tensor.read_only && parameter.access != Access::In) {
    fail("is an output and must be writable, but is read-only", "");
  }
}

void Signature::check_overlap(const Call& call, int output) const {
  const TensorParameter& parameter = contract_.tensors[output];
  const TensorView& tensor = *call.tensors[output];
  for (int other = 0; other < call.tensors.size(); ++other) {
    const Overlap found =
        other == output ? self_overlap(tensor) : overlap(tensor, *call.tensors[other]);
    if (found == Overlap::No) continue;
    const std::string partner =
        other == output ? "itself" : text("`{}`", contract_.tensors[other].name);
    const std::string fact =
        found == Overlap::Yes ? "it does" : "its strides are too irregular to tell";
    refuse(text("output `{}` must not overlap {}, but {}: it has shape ({}), strides ({}) and "
                "address {:#x}",
                parameter.name, partner, fact, join(tensor.extents()),
                join(std::span(tensor.strides).first(tensor.rank)), tensor.address()),
           "give the output memory of its own", parameter.span);
  }
}

}  // namespace pavo::runtime
