// The arguments of one launch, as the caller's framework describes them.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "sim/simulate.h"

namespace pavo::runtime {

struct Device {
  enum class Kind : uint8_t { Cpu, Cuda, Hip };
  Kind kind = Kind::Cpu;
  int index = 0;

  bool is_gpu() const { return kind != Kind::Cpu; }
  bool operator==(const Device&) const = default;
};

/// "cpu", "cuda:0" or "hip:0".
std::string to_string(Device device);

constexpr int max_rank = 12;
/// What TMA and `copy_async` need of addresses and strides, in bytes.
constexpr int64_t copy_alignment = 16;

/// Memory that someone else owns. It has a fixed size, so that a launch allocates little.
struct TensorView {
  char* data = nullptr;
  DType dtype = DType::F32;
  Device device;
  int rank = 0;
  std::array<int64_t, max_rank> shape{};
  std::array<int64_t, max_rank> strides{};  ///< In elements.
  bool read_only = false;

  /// Row-major, with each row padded to `copy_alignment` if `padded`.
  static TensorView dense(DType dtype, std::span<const int64_t> shape, bool padded);

  std::span<const int64_t> extents() const { return {shape.data(), static_cast<size_t>(rank)}; }
  int64_t address() const { return reinterpret_cast<int64_t>(data); }
  int64_t row_length() const { return rank == 0 ? 1 : shape[rank - 1]; }
  /// Saturates at the largest 64-bit value.
  int64_t element_count() const;
  bool empty() const {
    return std::find(shape.begin(), shape.begin() + rank, 0) != shape.begin() + rank;
  }
};

/// `length` elements, rounded up to `copy_alignment`.
int64_t padded_row_length(DType dtype, int64_t length);

/// The bytes from `begin` up to `end`, counted from the first element, hold every element.
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;
};
/// Saturates rather than overflow.
ByteRange byte_range(const TensorView& tensor);

/// The value of an integer or bool element.
int64_t load_integer(DType dtype, const char* element);
/// The bits of a scalar of any type, which little-endian machines read from the low end.
uint64_t bits_of(DType dtype, const sim::Scalar& value);

struct Call {
  /// In the order of the contract's vectors. An output that is left out is empty.
  std::vector<std::optional<TensorView>> tensors;
  std::vector<sim::Scalar> scalars;
  void* stream = nullptr;

  // Filled in by the Signature.
  Device device;
  /// The dims, then the scalars, then each tensor's address and strides.
  std::vector<int64_t> slots;
};

}  // namespace pavo::runtime
