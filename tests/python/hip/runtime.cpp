// A stand-in for libamdhip64.so, built against AMD's own header. Its memory is the CPU's, and for a
// code object it runs the twin that `clang`, beside this file, made.
//
// $MOCK_HIP_CHIP is the compute capability, such as 94; 0 means no GPU.
#include <dlfcn.h>
#include <elf.h>
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string_view>

namespace {

constexpr int devices = 2;
thread_local int current_device = 0;

int chip() {
  const char* value = std::getenv("MOCK_HIP_CHIP");
  return value != nullptr ? std::atoi(value) : 94;
}

template <typename Result, typename Value>
hipError_t give(Result* result, Value value) {
  *result = value;
  return hipSuccess;
}

hipError_t copy(void* target, const void* source, size_t bytes) {
  std::memcpy(target, source, bytes);
  return hipSuccess;
}

}  // namespace

hipError_t hipInit(unsigned) { return chip() == 0 ? hipErrorNoDevice : hipSuccess; }
hipError_t hipRuntimeGetVersion(int* version) { return give(version, HIP_VERSION); }
hipError_t hipGetDeviceCount(int* count) { return give(count, devices); }
hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) { return give(device, ordinal); }
hipError_t hipGetDevice(int* device) { return give(device, current_device); }
hipError_t hipSetDevice(int device) {
  return device >= 0 && device < devices ? give(&current_device, device) : hipErrorInvalidDevice;
}
hipError_t hipDrvGetErrorName(hipError_t error, const char** name) {
  return give(name, error == hipErrorNoDevice ? "hipErrorNoDevice" : "hipErrorUnknown");
}
hipError_t hipDrvGetErrorString(hipError_t, const char** text) { return give(text, "refused"); }

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t) {
  std::snprintf(name, length, "Stand-in AMD GPU");
  return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
  switch (attribute) {
    case hipDeviceAttributeComputeCapabilityMajor: return give(value, chip() / 10);
    case hipDeviceAttributeComputeCapabilityMinor: return give(value, chip() % 10);
    case hipDeviceAttributeMultiprocessorCount: return give(value, 3);
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return give(value, 65536);
    case hipDeviceAttributeL2CacheSize:
    case hipDeviceAttributeClockRate:
    case hipDeviceAttributeMemoryClockRate:
    case hipDeviceAttributeMemoryBusWidth: return give(value, 4096);
    default: return hipErrorInvalidValue;
  }
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const auto* header = static_cast<const Elf64_Ehdr*>(image);
  constexpr unsigned gfx942 = 0x4C;
  if (header->e_machine != EM_AMDGPU || header->e_type != ET_DYN ||
      (header->e_flags & 0xFF) != gfx942)
    return hipErrorInvalidImage;
  const std::string_view bytes(static_cast<const char*>(image), header->e_shoff);
  void* twin = dlopen(bytes.substr(bytes.find("twin:") + 5).data(), RTLD_NOW);
  return twin != nullptr ? give(module, static_cast<hipModule_t>(twin)) : hipErrorInvalidImage;
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  if (dlsym(module, name) == nullptr) return hipErrorNotFound;
  return give(function, static_cast<hipFunction_t>(dlsym(module, "launch")));
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t, int,
                                                              size_t) {
  return give(blocks, 1);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid, unsigned grid_y,
                                 unsigned grid_z, unsigned block, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t,
                                 void** parameters, void** extra) {
  if (grid_y * grid_z * block_y * block_z != 1 || shared_bytes != 0 || extra != nullptr ||
      uint64_t{grid} * block >> 32 != 0) {
    return hipErrorInvalidConfiguration;
  }
  static std::mutex one_launch_at_a_time;
  const std::lock_guard lock(one_launch_at_a_time);
  reinterpret_cast<void (*)(unsigned, unsigned, void**)>(function)(grid, block, parameters);
  return hipSuccess;
}

hipError_t hipMalloc(void** memory, size_t bytes) { return give(memory, std::malloc(bytes)); }
hipError_t hipFree(void* memory) {
  std::free(memory);
  return hipSuccess;
}
hipError_t hipMemcpyHtoD(hipDeviceptr_t to, const void* from, size_t bytes) {
  return copy(to, from, bytes);
}
hipError_t hipMemcpyDtoH(void* to, hipDeviceptr_t from, size_t bytes) {
  return copy(to, from, bytes);
}
hipError_t hipMemsetD8Async(hipDeviceptr_t target, unsigned char value, size_t bytes, hipStream_t) {
  std::memset(target, value, bytes);
  return hipSuccess;
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) { return give(stream, nullptr); }
hipError_t hipStreamSynchronize(hipStream_t) { return hipSuccess; }
hipError_t hipStreamIsCapturing(hipStream_t, hipStreamCaptureStatus* status) {
  return give(status, hipStreamCaptureStatusNone);
}
hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode*) { return hipSuccess; }
hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned) { return give(event, nullptr); }
hipError_t hipEventDestroy(hipEvent_t) { return hipSuccess; }
hipError_t hipEventRecord(hipEvent_t, hipStream_t) { return hipSuccess; }
hipError_t hipEventElapsedTime(float* time, hipEvent_t, hipEvent_t) { return give(time, 1000); }
