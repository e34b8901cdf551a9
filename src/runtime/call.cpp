#include "runtime/call.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace pavo::runtime {
namespace {

constexpr int64_t infinity = Interval::infinity;

int64_t saturated_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) == (b < 0) ? infinity : -infinity;
}

/// Of two numbers with one sign.
int64_t saturated_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a > 0 ? infinity : -infinity;
}

template <typename Integer>
int64_t load(const char* element) {
  Integer value = 0;
  std::memcpy(&value, element, sizeof value);
  return value;
}

}  // namespace

std::string to_string(Device device) {
  if (!device.is_gpu()) return "cpu";
  return text("{}:{}", device.kind == Device::Kind::Hip ? "hip" : "cuda", device.index);
}

int64_t padded_row_length(DType dtype, int64_t length) {
  const int64_t unit = copy_alignment / size_in_bytes(dtype);
  return saturated_product(ceil_div(length, unit), unit);
}

TensorView TensorView::dense(DType dtype, std::span<const int64_t> shape, bool padded) {
  TensorView view{.dtype = dtype, .rank = static_cast<int>(shape.size())};
  int64_t stride = 1;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    view.shape.at(axis) = shape[axis];
    view.strides.at(axis) = stride;
    const bool pads = padded && axis == view.rank - 1;
    stride = saturated_product(stride, pads ? padded_row_length(dtype, shape[axis]) : shape[axis]);
  }
  return view;
}

int64_t TensorView::element_count() const {
  int64_t count = 1;
  for (const int64_t extent : extents()) count = saturated_product(count, extent);
  return count;
}

ByteRange byte_range(const TensorView& tensor) {
  if (tensor.empty()) return {};
  ByteRange elements{0, 1};
  for (int axis = 0; axis < tensor.rank; ++axis) {
    const int64_t reach = saturated_product(tensor.strides[axis], tensor.shape[axis] - 1);
    int64_t& bound = reach < 0 ? elements.begin : elements.end;
    bound = saturated_sum(bound, reach);
  }
  const int size = size_in_bytes(tensor.dtype);
  return {saturated_product(elements.begin, size), saturated_product(elements.end, size)};
}

int64_t load_integer(DType dtype, const char* element) {
  switch (size_in_bytes(dtype)) {
    case 1: return load<uint8_t>(element);
    case 4: return load<int32_t>(element);
    default: return load<int64_t>(element);
  }
}

uint64_t bits_of(DType dtype, const sim::Scalar& value) {
  if (is_float(dtype)) return encode_float(dtype, static_cast<float>(value.real));
  return static_cast<uint64_t>(value.integer);
}

}  // namespace pavo::runtime
