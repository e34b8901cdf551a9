#include "runtime/tensor_map.h"

#include <utility>
#include <vector>

#include "base/text.h"

namespace pavo::runtime {
namespace {

constexpr int max_tma_rank = 5;
constexpr int remembered_bits = 8;

cuda::MapType map_type(DType dtype) {
  switch (dtype) {
    case DType::I32: return cuda::MapType::I32;
    case DType::I64: return cuda::MapType::I64;
    case DType::F16: return cuda::MapType::F16;
    case DType::BF16: return cuda::MapType::BF16;
    case DType::F32: return cuda::MapType::F32;
    default: return cuda::MapType::U8;
  }
}

cuda::MapSwizzle map_swizzle(int bytes) {
  switch (bytes) {
    case 0: return cuda::MapSwizzle::None;
    case 32: return cuda::MapSwizzle::Bytes32;
    case 64: return cuda::MapSwizzle::Bytes64;
    case 128: return cuda::MapSwizzle::Bytes128;
    default: throw InternalError("a tensor map has a swizzle that TMA lacks");
  }
}

/// All that a descriptor depends on. Axes are listed from the innermost, which has no stride.
struct Request {
  const Gpu* gpu = nullptr;
  char* address = nullptr;
  DType dtype = DType::U8;
  int swizzle = 0;
  int rank = 0;
  std::array<uint64_t, max_tma_rank> extents{};
  std::array<uint64_t, max_tma_rank> strides{};
  std::array<uint32_t, max_tma_rank> box{};

  bool operator==(const Request&) const = default;
};

struct Remembered {
  cuda::TensorMap descriptor;
  Request request;
};

/// As `TensorMap` describes. No extent is larger than it must be, so that the last element of the
/// map is the tensor's: TMA may read anywhere in the first 128 KiB of what it takes for a large
/// one.
void add_slice_axes(Request& request, int inner) {
  expect(inner > 0 && request.rank + 2 <= max_tma_rank,
         "this axis of a tensor map cannot be sliced");
  const uint64_t stride = request.strides[inner - 1];
  const uint64_t rows = std::exchange(request.extents[inner], slice_reach);
  for (const auto& [extent, step] : {std::pair<uint64_t, uint64_t>{rows + 1, stride},
                                     {slice_reach + 1, slice_stride_limit - stride}}) {
    request.extents[request.rank] = extent;
    request.strides[request.rank - 1] = step;
    request.box[request.rank++] = 1;
  }
}

Request request_for(Gpu& gpu, const TensorMap& map, const TensorView& tensor, void* stream) {
  expect(tensor.rank <= max_tma_rank, "a tensor map has too many axes");
  const bool empty = tensor.empty();
  Request request{&gpu, empty ? gpu.stand_in(map.stores, stream) : tensor.data, tensor.dtype,
                  map.swizzle, tensor.rank};
  for (int inner = 0; inner < tensor.rank; ++inner) {
    const int axis = tensor.rank - 1 - inner;
    request.extents[inner] = empty ? 1 : tensor.shape[axis];
    request.box[inner] = static_cast<uint32_t>(map.box[axis]);
    if (inner == 0) continue;
    request.strides[inner - 1] =
        empty ? copy_alignment : tensor.strides[axis] * size_in_bytes(tensor.dtype);
  }
  if (map.sliced_axis >= 0) add_slice_axes(request, tensor.rank - 1 - map.sliced_axis);
  return request;
}

/// The one place where this request may be remembered.
Remembered& place_of(const Request& request) {
  thread_local std::vector<Remembered> table(size_t{1} << remembered_bits);
  const uint64_t key = reinterpret_cast<uint64_t>(request.address) / copy_alignment +
                       (uint64_t{request.box[1]} << 40);
  return table[key * 0x9E3779B97F4A7C15 >> (64 - remembered_bits)];
}

}  // namespace

void encode_tensor_map(cuda::TensorMap& result, Gpu& gpu, const TensorMap& map,
                       const TensorView& tensor, const std::string& name, void* stream) {
  const Request request = request_for(gpu, map, tensor, stream);
  Remembered& place = place_of(request);
  if (place.request == request) {
    result = place.descriptor;
    return;
  }
  constexpr std::array<uint32_t, max_tma_rank> steps = {1, 1, 1, 1, 1};
  const cuda::Status status = gpu.driver().encode_tensor_map(
      &result, map_type(request.dtype), request.rank, request.address, request.extents.data(),
      request.strides.data(), request.box.data(), steps.data(), cuda::MapInterleave::None,
      map_swizzle(request.swizzle), cuda::MapPromotion::Bytes128, cuda::MapFill::Zero);
  if (status != 0) {
    gpu.driver().fail(
        status, text("describe `{}`, of shape ({}) and strides ({}), to TMA", name,
                     join(tensor.extents()), join(std::span(tensor.strides).first(tensor.rank))));
  }
  place = {result, request};
}

}  // namespace pavo::runtime
