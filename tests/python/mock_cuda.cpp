// A stand-in for libcuda.so.1 that runs nothing, and writes each call of note to $MOCK_CUDA_LOG as
// a line of JSON. It is built against NVIDIA's cuda.h, so it reads arguments as the driver would.
//
// $MOCK_CUDA_CHIP is the compute capability, such as 90; 0 means no GPU. $MOCK_CUDA_ARGUMENTS lists
// the size in bytes of each of the kernel's parameters, which a launch then records.
//
// $MOCK_CUDA_MISHAP is a number of threads, then what goes wrong in launches with that many in a
// block: hang, abort, fault, instant (they take no time), scribble (on the first parameter), or
// tire (they scribble on the second, once they are being timed).
#include <cuda.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace {

thread_local std::vector<CUcontext> contexts;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
float clock_milliseconds = 0;
int tensor_maps = 0;
int live_events = 0;

std::string setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

int chip() { return std::stoi(setting("MOCK_CUDA_CHIP", "90")); }

std::string mishap_for(unsigned threads) {
  std::istringstream words(setting("MOCK_CUDA_MISHAP", ""));
  unsigned unlucky = 0;
  std::string mishap;
  words >> unlucky >> mishap;
  return threads == unlucky ? mishap : "";
}

class Record {
 public:
  explicit Record(const char* call) {
    line_ << R"({"call": ")" << call << '"';
    add("context", contexts.empty() ? 0 : reinterpret_cast<size_t>(contexts.back()));
  }
  ~Record() {
    std::ofstream(setting("MOCK_CUDA_LOG", "/dev/null"), std::ios::app) << line_.str() << "}\n";
  }

  Record& add(const char* name, long long value) {
    line_ << ", \"" << name << "\": " << value;
    return *this;
  }
  template <typename Integer>
  Record& add(const char* name, const Integer* values, size_t count) {
    line_ << ", \"" << name << "\": [";
    for (size_t i = 0; i < count; ++i) line_ << (i == 0 ? "" : ", ") << values[i];
    line_ << "]";
    return *this;
  }

 private:
  std::ostringstream line_;
};

CUresult in_context() { return contexts.empty() ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS; }
void* host(CUdeviceptr pointer) { return reinterpret_cast<void*>(pointer); }

template <typename Value, typename Given>
CUresult answer(Value* result, Given value) {
  *result = value;
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned) { return chip() == 0 ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int* version) { return answer(version, CUDA_VERSION); }
CUresult cuGetErrorName(CUresult error, const char** name) {
  return answer(name, error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_OTHER");
}
CUresult cuGetErrorString(CUresult, const char** description) {
  return answer(description, "mock");
}

CUresult cuDeviceGetCount(int* count) { return answer(count, 2); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return answer(device, 10 + ordinal); }
CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::snprintf(name, length, "Mock GPU");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return answer(value, chip() / 10);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return answer(value, chip() % 10);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return answer(value, 132);
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return answer(value, 1'980'000);
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return answer(value, 2'619'000);
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return answer(value, 5120);
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return answer(value, 1024);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      return answer(value, (chip() == 90 ? 227 : 48) * 1024);
    default: return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return answer(context, reinterpret_cast<CUcontext>(device));
}
CUresult cuCtxGetCurrent(CUcontext* context) {
  return answer(context, contexts.empty() ? nullptr : contexts.back());
}
CUresult cuCtxPushCurrent(CUcontext context) {
  contexts.push_back(context);
  return CUDA_SUCCESS;
}
CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = contexts.back();
  contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule*, const void* image) {
  Record("load")
      .add("cubin", std::memcmp(image, "\177ELF", 4) == 0)
      .add("relaxed", capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED);
  return in_context();
}
CUresult cuModuleGetFunction(CUfunction*, CUmodule, const char*) { return in_context(); }
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute attribute, int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_ERROR_INVALID_VALUE;
  Record("reserve").add("shared", value);
  return in_context();
}
CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, size_t) {
  return answer(blocks, 1);
}
CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction, const CUlaunchConfig* config) {
  if (config->numAttrs != 1 || config->attrs->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  const auto [x, y, z] = config->attrs->value.clusterDim;
  Record("occupancy").add("threads", config->blockDimX).add("shared", config->sharedMemBytes);
  return answer(clusters, 132 / (x * y * z));
}

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* extents, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  bool valid =
      reinterpret_cast<size_t>(map) % alignof(CUtensorMap) == 0 && address != nullptr &&
      reinterpret_cast<size_t>(address) % 16 == 0 && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
      promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B && fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  for (cuuint32_t i = 0; i < rank; ++i) {
    valid = valid && extents[i] > 0 && steps[i] == 1 && box[i] > 0 && box[i] <= 256 &&
            (i == 0 || strides[i - 1] % 16 == 0);
  }
  map->opaque[0] = ++tensor_maps;
  Record("map")
      .add("number", tensor_maps)
      .add("address", reinterpret_cast<long long>(address))
      .add("bf16", type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16)
      .add("swizzle128", swizzle == CU_TENSOR_MAP_SWIZZLE_128B)
      .add("extents", extents, rank)
      .add("strides", strides, rank - 1)
      .add("box", box, rank);
  return valid ? in_context() : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction, void** parameters, void**) {
  const bool early = config->numAttrs == 1 &&
                     config->attrs[0].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
                     config->attrs[0].value.programmaticStreamSerializationAllowed == 1;
  std::vector<long long> arguments;
  std::istringstream sizes(setting("MOCK_CUDA_ARGUMENTS", ""));
  for (size_t size = 0; sizes >> size;) {
    long long value = 0;
    std::memcpy(&value, parameters[arguments.size()], std::min(size, sizeof value));
    arguments.push_back(value);
  }
  const std::string mishap = mishap_for(config->blockDimX);
  while (mishap == "hang") pause();
  if (mishap == "abort") std::abort();
  if (mishap == "fault") return CUDA_ERROR_ILLEGAL_ADDRESS;
  if (mishap == "scribble" || (mishap == "tire" && live_events > 0)) {
    std::memset(*static_cast<void**>(parameters[mishap == "tire" ? 1 : 0]), 0, 4);
  }
  if (mishap != "instant") clock_milliseconds += 1e-3F * static_cast<float>(config->gridDimX);
  Record("launch")
      .add("blocks", 1LL * config->gridDimX * config->gridDimY * config->gridDimZ)
      .add("threads", 1LL * config->blockDimX * config->blockDimY * config->blockDimZ)
      .add("shared", config->sharedMemBytes)
      .add("stream", reinterpret_cast<long long>(config->hStream))
      .add("early", early)
      .add("arguments", arguments.data(), arguments.size());
  return in_context();
}

CUresult cuMemAlloc(CUdeviceptr* memory, size_t bytes) {
  *memory = reinterpret_cast<CUdeviceptr>(std::malloc(bytes));
  return in_context();
}
CUresult cuMemFree(CUdeviceptr memory) {
  std::free(host(memory));
  return in_context();
}
CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t bytes) {
  std::memcpy(host(target), source, bytes);
  return in_context();
}
CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t bytes) {
  std::memcpy(target, host(source), bytes);
  return in_context();
}
CUresult cuMemsetD8Async(CUdeviceptr target, unsigned char value, size_t bytes, CUstream) {
  Record("fill").add("address", static_cast<long long>(target)).add("value", value);
  std::memset(host(target), value, bytes);
  return in_context();
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  *stream = reinterpret_cast<CUstream>(77);
  return flags == CU_STREAM_NON_BLOCKING ? in_context() : CUDA_ERROR_INVALID_VALUE;
}
CUresult cuStreamSynchronize(CUstream stream) {
  Record("synchronize").add("stream", reinterpret_cast<long long>(stream));
  return in_context();
}
CUresult cuStreamGetId(CUstream stream, unsigned long long* id) {
  return answer(id, reinterpret_cast<size_t>(stream));
}
CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus* status) {
  return answer(status, CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

// The clock counts a microsecond for each block that is launched.
struct CUevent_st {
  float milliseconds = 0;
};
CUresult cuEventCreate(CUevent* event, unsigned) {
  ++live_events;
  return answer(event, new CUevent_st);
}
CUresult cuEventDestroy(CUevent event) {
  --live_events;
  delete event;
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent event, CUstream) {
  return answer(&event->milliseconds, clock_milliseconds);
}
// Pavo asks for the first version of this function, which CUDA 12 has too.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return answer(milliseconds, end->milliseconds - start->milliseconds);
}
