#include "validate/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.h"

namespace pavo::validation {
namespace {

using runtime::HostTensor;

/// Reads floats much faster than `HostTensor::at`.
class Floats {
 public:
  explicit Floats(DType dtype) : size_(size_in_bytes(dtype)) {
    for (uint32_t bits = 0; size_ <= 2 && bits < 1U << 8 * size_; ++bits) {
      table_.push_back(decode_float(dtype, bits));
    }
  }

  void read(const HostTensor& tensor, int64_t start, std::vector<float>& row) const {
    const char* bytes = &tensor.bytes[start * size_];
    if (size_ == 4) {
      std::memcpy(row.data(), bytes, row.size() * sizeof(float));
      return;
    }
    for (size_t i = 0; i < row.size(); ++i) {
      const auto low = static_cast<uint8_t>(bytes[i * size_]);
      row[i] = table_[size_ == 1 ? low : low | static_cast<uint8_t>(bytes[2 * i + 1]) << 8];
    }
  }

 private:
  int size_;
  std::vector<float> table_;
};

double sum_of_squares(const std::vector<float>& row) {
  double sum = 0;
  for (const double value : row) sum += std::isfinite(value) ? value * value : 0;
  return sum;
}

std::vector<int64_t> index_of(int64_t position, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

std::string mismatch(const HostTensor& expected, const HostTensor& actual, int64_t position) {
  return text("[{}] is {:g}, not {:g}", join(index_of(position, expected.shape)),
              actual.at(position), expected.at(position));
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

std::optional<std::string> difference(const HostTensor& expected, const HostTensor& actual,
                                      double tolerance) {
  const auto differs = std::ranges::mismatch(expected.bytes, actual.bytes).in1;
  if (differs == expected.bytes.end()) return std::nullopt;
  if (!is_float(expected.dtype)) {
    return mismatch(expected, actual,
                    (differs - expected.bytes.begin()) / size_in_bytes(expected.dtype));
  }
  const Floats floats(expected.dtype);
  std::vector<float> wanted(expected.shape.back());
  std::vector<float> got(wanted.size());
  std::vector<double> rows;
  double total = 0;
  for (int64_t start = 0; start < expected.size(); start += std::ssize(wanted)) {
    floats.read(expected, start, wanted);
    total += rows.emplace_back(sum_of_squares(wanted));
  }
  double error = 0;
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto start = static_cast<int64_t>(row * wanted.size());
    floats.read(expected, start, wanted);
    floats.read(actual, start, got);
    const double typical = std::sqrt(std::max(rows[row], total / rows.size()) / wanted.size());
    for (int64_t i = 0; i < std::ssize(wanted); ++i) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      const double gap = std::abs(double{got[i]} - wanted[i]);
      if (!std::isfinite(gap) || gap > tolerance * (std::abs(wanted[i]) + typical)) {
        return mismatch(expected, actual, start + i);
      }
      error += gap * gap;
    }
  }
  if (std::sqrt(error) <= tolerance / 2 * std::sqrt(total)) return std::nullopt;
  return text(" is off by {:.2g} of its size overall", std::sqrt(error / total));
}

}  // namespace pavo::validation
