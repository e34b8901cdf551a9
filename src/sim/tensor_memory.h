// One tensor argument as global memory: which offsets are elements, and what they hold.
//
// Offsets count elements from the first. A value is an integer, or the bits of a float.
#pragma once

#include <cstring>
#include <span>
#include <unordered_map>
#include <vector>

#include "sim/simulate.h"

namespace pavo::sim {

using Index = std::vector<int64_t>;

inline int64_t load_value(const std::byte* from, DType dtype, int bytes) {
  const auto as = [&](auto value) -> int64_t {
    std::memcpy(&value, from, sizeof value);
    return value;
  };
  if (bytes == 2) return as(uint16_t{});
  if (bytes == 4) return dtype == DType::I32 ? as(int32_t{}) : as(uint32_t{});
  if (bytes == 8) return as(int64_t{});
  return dtype == DType::Bool ? int64_t{as(uint8_t{}) != 0} : as(uint8_t{});
}

inline void store_value(std::byte* to, int bytes, int64_t value) {
  const auto as = [&](auto narrow) { std::memcpy(to, &narrow, sizeof narrow); };
  if (bytes == 2) return as(static_cast<uint16_t>(value));
  if (bytes == 4) return as(static_cast<uint32_t>(value));
  if (bytes == 8) return as(value);
  as(static_cast<uint8_t>(value));
}

/// Steps to the next index in row-major order. Returns false after the last.
bool next_index(Index& index, std::span<const int64_t> shape);

/// Row-major strides, with rows padded to 16 bytes.
std::vector<int64_t> padded_strides(const std::vector<int64_t>& shape, DType dtype);

class TensorMemory {
 public:
  TensorMemory(const TensorParameter& parameter, const Tensor& tensor);

  const std::string& name() const { return parameter_->name; }
  DType dtype() const { return parameter_->dtype; }
  Access access() const { return parameter_->access; }
  int element_bytes() const { return element_bytes_; }
  const std::vector<int64_t>& shape() const { return tensor_->shape; }
  bool empty() const { return span_ == 0; }
  bool has_data() const { return tensor_->data != nullptr; }
  int64_t address() const { return reinterpret_cast<intptr_t>(tensor_->data); }
  int64_t fill() const { return tensor_->contents.fill; }

  /// Whether each axis steps over all those with smaller strides, so that `index_of` works.
  bool invertible() const { return invertible_; }
  /// Whether all `count` offsets are elements. If not invertible, whether they lie among them.
  bool holds(int64_t offset, int count) const;
  bool contains(const Index& index) const;
  int64_t offset_of(const Index& index) const;
  Index index_of(int64_t offset) const;
  /// Such as "a[0, 64]".
  std::string spell(const Index& index) const;

  int64_t load(int64_t offset) const {
    return has_data() ? load_value(at(offset), dtype(), element_bytes_) : placeholder(offset);
  }
  void store(int64_t offset, int64_t value);

 private:
  std::byte* at(int64_t offset) const {
    return static_cast<std::byte*>(tensor_->data) + offset * element_bytes_;
  }
  int64_t placeholder(int64_t offset) const;

  const TensorParameter* parameter_;
  const Tensor* tensor_;
  int element_bytes_;
  std::vector<int> axes_;  ///< Those longer than 1, by falling size of stride.
  int64_t lowest_ = 0;
  int64_t span_ = 1;  ///< From the lowest offset to just past the highest.
  bool invertible_ = true;
  bool dense_ = true;
  std::unordered_map<int64_t, int64_t> integers_;  ///< Of a tensor without data, by offset.
};

}  // namespace pavo::sim
