// The part of the DLPack 1.x binary interface that Pavo reads.
#pragma once

#include <cstdint>

namespace pavo::dlpack {

constexpr uint32_t major_version = 1;

struct Version {
  uint32_t major;
  uint32_t minor;
};

enum class DeviceType : int32_t {
  Cpu = 1,
  Cuda = 2,
  CudaHost = 3,
  Rocm = 10,
  RocmHost = 11,
  CudaManaged = 13
};

enum class TypeCode : uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Complex = 5,
  Bool = 6,
  Float8E4M3 = 10,  ///< The finite one, e4m3fn.
  Float8E4M3Fnuz = 11,
  Float8E5M2 = 12,
  Float8E5M2Fnuz = 13,
};

struct DataType {
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
};

/// A capsule named "dltensor" points at one of these.
struct Tensor {
  void* data;
  DeviceType device_type;
  int32_t device_index;
  int32_t rank;
  DataType dtype;
  const int64_t* shape;
  const int64_t* strides;  ///< In elements. Null means row-major.
  uint64_t byte_offset;
};

/// A capsule named "dltensor_versioned" points at one of these.
struct VersionedTensor {
  static constexpr uint64_t read_only = 1;
  static constexpr uint64_t copied = 2;

  Version version;
  void* context;
  void (*deleter)(VersionedTensor*);
  uint64_t flags;
  Tensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` points at. The functions return 0, or set a Python
/// exception.
struct Exchange {
  Version version;
  const Exchange* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  /// May be null. The result is valid only until control returns to Python.
  int (*borrow)(void* object, Tensor* result);
  int (*current_stream)(DeviceType device_type, int32_t device_index, void** result);
};

}  // namespace pavo::dlpack
