#include "runtime/plan.h"

#include <algorithm>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::runtime {
namespace {

constexpr int64_t tma_stride_limit = int64_t{1} << 40;
constexpr const char* leave_out_hint =
    "from Python, leave it out, and Pavo allocates it with padded rows";

std::string padding_hint(const TensorView& tensor) {
  return text("allocate rows of {} elements, and pass the view `[..., :{}]`",
              padded_row_length(tensor.dtype, tensor.row_length()), tensor.row_length());
}

void check_alignment(const TensorParameter& parameter, const TensorView& tensor) {
  if (tensor.address() % copy_alignment != 0) {
    refuse(
        text("`{}` must be aligned to {} bytes for TMA or `copy_async`, but its address is {:#x}",
             parameter.name, copy_alignment, tensor.address()),
        "pass a copy", parameter.span);
  }
  for (int axis = 0; axis + 1 < tensor.rank; ++axis) {
    const int64_t bytes = tensor.strides[axis] * size_in_bytes(tensor.dtype);
    if (bytes % copy_alignment == 0) continue;
    refuse(text("`{}` must have strides aligned to {} bytes for TMA or `copy_async`, but axis {} "
                "has a stride of {} bytes",
                parameter.name, copy_alignment, axis, bytes),
           parameter.access == Access::Out ? leave_out_hint : padding_hint(tensor), parameter.span);
  }
}

void check_tma_limits(const TensorParameter& parameter, const TensorView& tensor) {
  for (int axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] > largest_dim) {
      refuse(text("`{}` must have extents below 2^31 for TMA, but axis {} has {}", parameter.name,
                  axis, tensor.shape[axis]),
             {}, parameter.span);
    }
    const int64_t bytes = tensor.strides[axis] * size_in_bytes(tensor.dtype);
    if (bytes < 0 || bytes >= tma_stride_limit) {
      refuse(text("`{}` must have strides from 0 to below 2^40 bytes for TMA, but axis {} has a "
                  "stride of {} bytes",
                  parameter.name, axis, bytes),
             "pass a contiguous copy", parameter.span);
    }
  }
}

void check_slice_limits(const TensorParameter& parameter, const TensorView& tensor, int axis) {
  const int64_t bytes = tensor.strides[axis] * size_in_bytes(tensor.dtype);
  if (tensor.shape[axis] <= slice_reach && bytes <= slice_stride_limit) return;
  refuse(text("TMA can slice an axis of up to 2^30 elements that are up to 2^34 bytes apart, but "
              "axis {} of `{}` has {} that are {} bytes apart",
              axis, parameter.name, tensor.shape[axis], bytes),
         "launch on one part of it at a time", parameter.span);
}

[[noreturn]] void refuse_size(const std::string& what) {
  refuse(text("the arguments are too large: {} does not fit its integer type", what));
}

}  // namespace

Plan::Plan(const Signature& signature, Launch launch)
    : contract_(signature.contract()),
      launch_(std::move(launch)),
      guard_(signature.formula(launch_.guard)),
      work_(signature.formula(launch_.work)) {
  for (const LaunchArgument& argument : launch_.arguments) {
    arguments_.push_back(signature.formula(argument.value));
  }
}

bool Plan::admits(const Call& call) const {
  try {
    return guard_(call.slots) != 0;
  } catch (const ExprOverflow&) {
    return false;
  }
}

int64_t Plan::work(const Call& call) const {
  try {
    return work_(call.slots);
  } catch (const ExprOverflow&) {
    refuse_size("the size of the grid");
  }
}

int64_t Plan::integer_argument(const Call& call, size_t argument) const {
  const LaunchArgument& declared = launch_.arguments[argument];
  try {
    const int64_t value = arguments_[argument](call.slots);
    const Interval range = range_of(declared.dtype);
    if (value >= range.low && value <= range.high) return value;
  } catch (const ExprOverflow&) {
    // Refused below, like any other value out of range.
  }
  refuse_size(text("`{}`", to_string(declared.value)));
}

bool Plan::needs_padding(int tensor) const {
  const std::vector<int>& aligned = launch_.aligned_tensors;
  return std::find(aligned.begin(), aligned.end(), tensor) != aligned.end();
}

void Plan::check(const Call& call, const std::function<bool(int)>& owns_padding) const {
  for (const int index : launch_.aligned_tensors) {
    check_alignment(contract_.tensors[index], *call.tensors[index]);
  }
  for (const TensorMap& map : launch_.tensor_maps) {
    const TensorParameter& parameter = contract_.tensors[map.tensor];
    const TensorView& tensor = *call.tensors[map.tensor];
    if (tensor.empty()) continue;
    check_tma_limits(parameter, tensor);
    if (map.sliced_axis >= 0) check_slice_limits(parameter, tensor, map.sliced_axis);
    const int64_t row_bytes = tensor.row_length() * size_in_bytes(tensor.dtype);
    if (!map.stores || row_bytes % copy_alignment == 0 || owns_padding(map.tensor)) continue;
    refuse(
        text("`{}` must have rows that end on a {}-byte boundary, since a TMA store writes up to "
             "the next one, but its rows are {} bytes long",
             parameter.name, copy_alignment, row_bytes),
        parameter.access == Access::Out ? leave_out_hint : "", parameter.span);
  }
}

size_t choose_plan(std::span<const Plan> plans, const Call& call,
                   const std::function<bool(int)>& owns_padding) {
  const auto chosen = std::find_if(plans.begin(), plans.end() - 1,
                                   [&](const Plan& each) { return each.admits(call); });
  chosen->check(call, owns_padding);
  return chosen - plans.begin();
}

bool every_output_is_empty(const Contract& contract, const Call& call) {
  bool any = false;
  for (size_t i = 0; i < call.tensors.size(); ++i) {
    if (contract.tensors[i].access == Access::In) continue;
    if (!call.tensors[i]->empty()) return false;
    any = true;
  }
  return any;
}

}  // namespace pavo::runtime
