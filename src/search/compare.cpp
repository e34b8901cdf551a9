#include "search/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.h"

namespace pavo::search {
namespace {

using runtime::HostTensor;

double root_mean_square(const HostTensor& tensor) {
  double sum = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    const double value = tensor.at(i);
    if (std::isfinite(value)) sum += value * value;
  }
  return std::sqrt(sum / static_cast<double>(tensor.size()));
}

std::vector<int64_t> index_of(int64_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

}  // namespace

double tolerance_for(const Contract& contract) {
  double tolerance = 1e-4;
  for (const TensorParameter& tensor : contract.tensors) {
    const bool narrow = is_float(tensor.dtype) && size_in_bytes(tensor.dtype) == 1;
    if (tensor.dtype == DType::F16) tolerance = std::max(tolerance, 0x1p-9);
    if (tensor.dtype == DType::BF16) tolerance = std::max(tolerance, 0x1p-6);
    if (narrow) tolerance = std::max(tolerance, tensor.access == Access::In ? 0x1p-6 : 0x1p-2);
  }
  return tolerance;
}

std::optional<std::string> first_difference(const HostTensor& expected, const HostTensor& actual,
                                            double tolerance) {
  if (expected.bytes == actual.bytes) return std::nullopt;
  const int size = size_in_bytes(expected.dtype);
  const double typical = root_mean_square(expected);
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (std::memcmp(&expected.bytes[i * size], &actual.bytes[i * size], size) == 0) continue;
    const double wanted = expected.at(i);
    const double got = actual.at(i);
    if (std::isnan(wanted) && std::isnan(got)) continue;
    const bool close = is_float(expected.dtype) && std::isfinite(wanted) &&
                       std::abs(got - wanted) <= tolerance * (std::abs(wanted) + typical);
    if (close) continue;
    return text("[{}] is {:g}, not {:g}", join(index_of(i, expected.shape)), got, wanted);
  }
  return std::nullopt;
}

}  // namespace pavo::search
