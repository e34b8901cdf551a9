// The part of the CUDA driver's interface that Pavo uses, opened at run time. AMD's runtime is
// nearly the same, and `hip_driver.cpp` fits it to the same table.
//
// The tests' stand-ins for both are compiled against the vendors' own headers, which checks these
// declarations.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "target/target.h"

namespace pavo::runtime::cuda {

using Status = int;
using Handle = void*;  ///< A context, module, function, stream or event.
using Pointer = unsigned long long;

enum class DeviceAttribute : int {
  Kilohertz = 13,
  Processors = 16,
  MemoryKilohertz = 36,
  MemoryBusBits = 37,
  CacheBytes = 38,
  Major = 75,
  Minor = 76,
  MaxSharedBytes = 97,
};
enum class FunctionAttribute : int { MaxDynamicSharedBytes = 8 };
enum class StreamKind : unsigned { NonBlocking = 1 };
enum class CaptureMode : int { Relaxed = 2 };
enum class CaptureStatus : int { None = 0 };

struct LaunchAttribute {
  static constexpr int cluster_dimension = 4;
  static constexpr int early_start = 6;
  int id = 0;
  alignas(8) std::array<unsigned, 16> value{};
};

struct LaunchConfig {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct alignas(128) TensorMap {
  std::array<uint64_t, 16> opaque;
};
enum class MapType : int { U8 = 0, I32 = 3, I64 = 5, F16 = 6, F32 = 7, BF16 = 9 };
enum class MapInterleave : int { None = 0 };
enum class MapSwizzle : int { None = 0, Bytes32 = 1, Bytes64 = 2, Bytes128 = 3 };
enum class MapPromotion : int { Bytes128 = 2 };
enum class MapFill : int { Zero = 0 };

struct Driver {
  /// Opens libcuda.so.1 or libamdhip64.so and starts it. Throws a DeviceError if there is no driver
  /// or no GPU.
  static const Driver& get(Vendor vendor = Vendor::Nvidia);

  /// Throws a DeviceError that says the driver could not do `action`.
  void check(Status status, std::string_view action) const {
    if (status != 0) fail(status, action);
  }
  [[noreturn]] void fail(Status status, std::string_view action) const;

  std::string_view name = "the NVIDIA driver";
  int version = 0;  ///< 13000 for CUDA 13.0, and 6002 for HIP 6.2.
  int device_count = 0;

  Status (*error_name)(Status, const char**);
  Status (*error_string)(Status, const char**);
  Status (*device)(int* device, int ordinal);
  Status (*device_name)(char* name, int length, int device);
  Status (*device_attribute)(int* value, DeviceAttribute, int device);

  Status (*retain_primary_context)(Handle* context, int device);
  Status (*current_context)(Handle* context);
  Status (*push_context)(Handle context);
  Status (*pop_context)(Handle* context);

  Status (*load_module)(Handle* module, const void* image);
  Status (*module_function)(Handle* function, Handle module, const char* name);
  Status (*set_function_attribute)(Handle function, FunctionAttribute, int value);
  Status (*resident_blocks)(int* blocks, Handle function, int threads, size_t shared_bytes);
  Status (*resident_clusters)(int* clusters, Handle function, const LaunchConfig*);
  Status (*encode_tensor_map)(TensorMap*, MapType, uint32_t rank, void* address,
                              const uint64_t* extents, const uint64_t* strides, const uint32_t* box,
                              const uint32_t* steps, MapInterleave, MapSwizzle, MapPromotion,
                              MapFill);
  Status (*launch)(const LaunchConfig*, Handle function, void** parameters, void** extra);

  Status (*allocate)(Pointer* memory, size_t bytes);
  Status (*free)(Pointer memory);
  Status (*upload)(Pointer target, const void* source, size_t bytes);
  Status (*download)(void* target, Pointer source, size_t bytes);
  Status (*fill)(Pointer target, unsigned char value, size_t bytes, Handle stream);

  Status (*create_stream)(Handle* stream, StreamKind);
  Status (*synchronize)(Handle stream);
  Status (*stream_id)(Handle stream, unsigned long long* id);
  Status (*capture_status)(Handle stream, CaptureStatus*);
  Status (*exchange_capture_mode)(CaptureMode*);
  Status (*create_event)(Handle* event, unsigned flags);
  Status (*destroy_event)(Handle event);
  Status (*record_event)(Handle event, Handle stream);
  Status (*elapsed)(float* milliseconds, Handle start, Handle end);
};

/// It has no clusters, tensor maps, function attributes or stream ids, which no AMD kernel needs.
Driver open_hip_driver();

}  // namespace pavo::runtime::cuda
