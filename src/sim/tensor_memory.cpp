#include "sim/tensor_memory.h"

#include <algorithm>
#include <cstdlib>

#include "base/text.h"

namespace pavo::sim {

bool next_index(Index& index, std::span<const int64_t> shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

std::vector<int64_t> padded_strides(const std::vector<int64_t>& shape, DType dtype) {
  const int64_t chunk = 16 / size_in_bytes(dtype);
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(shape[axis], 1), &stride)) {
      throw ExprOverflow();
    }
    stride = ceil_div(stride, chunk) * chunk;
  }
  return strides;
}

TensorMemory::TensorMemory(const TensorParameter& parameter, const Tensor& tensor)
    : parameter_(&parameter), tensor_(&tensor), element_bytes_(size_in_bytes(parameter.dtype)) {
  expect(
      tensor.shape.size() == parameter.shape.size() && tensor.strides.size() == tensor.shape.size(),
      "a tensor needs an extent and a stride for each axis");
  for (int axis = 0; axis < static_cast<int>(tensor.shape.size()); ++axis) {
    if (tensor.shape[axis] > 1) axes_.push_back(axis);
  }
  const auto step = [&](int axis) { return std::abs(tensor.strides[axis]); };
  std::sort(axes_.begin(), axes_.end(), [&](int a, int b) { return step(a) > step(b); });
  for (auto axis = axes_.rbegin(); axis != axes_.rend(); ++axis) {
    invertible_ = invertible_ && step(*axis) >= span_;
    dense_ = dense_ && step(*axis) == span_;
    span_ += (tensor.shape[*axis] - 1) * step(*axis);
    lowest_ += (tensor.shape[*axis] - 1) * std::min<int64_t>(tensor.strides[*axis], 0);
  }
  if (std::find(tensor.shape.begin(), tensor.shape.end(), 0) != tensor.shape.end()) span_ = 0;
  for (const WitnessInput::Element& element : tensor.contents.elements) {
    if (contains(element.index)) integers_[offset_of(element.index)] = element.value;
  }
}

bool TensorMemory::holds(int64_t offset, int count) const {
  if (offset < lowest_ || offset > lowest_ + span_ - count) return false;
  if (dense_ || !invertible_) return true;
  int64_t rest = offset - lowest_;
  for (const int axis : axes_) {
    const int64_t step = std::abs(tensor_->strides[axis]);
    if (step == 1) {
      return rest + count <= shape()[axis] ||
             (rest < shape()[axis] && holds(offset + 1, count - 1));
    }
    if (rest / step >= shape()[axis]) return false;
    rest %= step;
  }
  return rest == 0 && count == 1;
}

bool TensorMemory::contains(const Index& index) const {
  if (index.size() != shape().size()) return false;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    if (index[axis] < 0 || index[axis] >= shape()[axis]) return false;
  }
  return true;
}

int64_t TensorMemory::offset_of(const Index& index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * tensor_->strides[axis];
  return offset;
}

Index TensorMemory::index_of(int64_t offset) const {
  expect(invertible_, "the elements of this tensor overlap");
  Index index(shape().size());
  int64_t rest = offset - lowest_;
  for (const int axis : axes_) {
    const int64_t stride = tensor_->strides[axis];
    const int64_t steps = rest / std::abs(stride);
    rest %= std::abs(stride);
    index[axis] = stride < 0 ? shape()[axis] - 1 - steps : steps;
  }
  return index;
}

std::string TensorMemory::spell(const Index& index) const {
  return text("{}[{}]", name(), join(index));
}

void TensorMemory::store(int64_t offset, int64_t value) {
  if (has_data()) {
    store_value(at(offset), element_bytes_, value);
  } else if (!is_float(dtype())) {
    integers_[offset] = value;
  }
}

int64_t TensorMemory::placeholder(int64_t offset) const {
  if (is_float(dtype())) {
    // Eighths of either sign, so that a comparison of data goes both ways.
    const auto eighths = static_cast<int>(static_cast<uint64_t>(offset) * 0x9E3779B97F4A7C15 >> 60);
    return encode_float(dtype(), static_cast<float>(eighths < 8 ? 8 - eighths : 7 - eighths) / 8);
  }
  const auto found = integers_.find(offset);
  return found == integers_.end() ? fill() : found->second;
}

}  // namespace pavo::sim
