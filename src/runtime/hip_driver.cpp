// AMD's runtime, libamdhip64, behind the CUDA driver's table.
//
// Most functions have the same parameters under another name. HIP has a current device in place of
// contexts, so a context here is the device's number plus 1.
#include <vector>

#include "base/text.h"
#include "runtime/driver.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "runtime/library.h"

namespace pavo::runtime::cuda {
namespace {

constexpr Status no_device = 100;
constexpr int oldest_major = 6;

/// The functions that need adapting.
struct {
  Status (*current_device)(int* device);
  Status (*set_device)(int device);
  Status (*device_attribute)(int* value, int attribute, int device);
  Status (*launch)(Handle function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                   unsigned shared_bytes, Handle stream, void** parameters, void** extra);
} hip;

thread_local std::vector<int> earlier_devices;

Handle context_of(int device) { return reinterpret_cast<Handle>(intptr_t{device} + 1); }

/// `hipDeviceAttribute_t`.
int attribute_number(DeviceAttribute attribute) {
  switch (attribute) {
    case DeviceAttribute::Kilohertz: return 5;
    case DeviceAttribute::CacheBytes: return 19;
    case DeviceAttribute::Major: return 23;
    case DeviceAttribute::MemoryBusBits: return 59;
    case DeviceAttribute::MemoryKilohertz: return 60;
    case DeviceAttribute::Minor: return 61;
    case DeviceAttribute::Processors: return 63;
    case DeviceAttribute::MaxSharedBytes: return 74;
  }
  throw InternalError("unknown device attribute");
}

void adapt(Driver& driver, const Library& library) {
  library.bind(hip.current_device, "hipGetDevice");
  library.bind(hip.set_device, "hipSetDevice");
  library.bind(hip.device_attribute, "hipDeviceGetAttribute");
  library.bind(hip.launch, "hipModuleLaunchKernel");

  driver.device_attribute = [](int* value, DeviceAttribute attribute, int device) {
    return hip.device_attribute(value, attribute_number(attribute), device);
  };
  driver.retain_primary_context = [](Handle* context, int device) {
    *context = context_of(device);
    return 0;
  };
  driver.current_context = [](Handle* context) {
    int device = 0;
    const Status status = hip.current_device(&device);
    *context = context_of(device);
    return status;
  };
  driver.push_context = [](Handle context) {
    const Status status = hip.current_device(&earlier_devices.emplace_back());
    return status != 0 ? status
                       : hip.set_device(static_cast<int>(reinterpret_cast<intptr_t>(context) - 1));
  };
  driver.pop_context = [](Handle*) {
    const int device = earlier_devices.back();
    earlier_devices.pop_back();
    return hip.set_device(device);
  };
  driver.launch = [](const LaunchConfig* config, Handle function, void** parameters, void** extra) {
    return hip.launch(function, config->grid[0], 1, 1, config->block[0], 1, 1, config->shared_bytes,
                      config->stream, parameters, extra);
  };
}

void bind_alike(Driver& driver, const Library& library) {
  library.bind(driver.error_name, "hipDrvGetErrorName");
  library.bind(driver.error_string, "hipDrvGetErrorString");
  library.bind(driver.device, "hipDeviceGet");
  library.bind(driver.device_name, "hipDeviceGetName");
  library.bind(driver.load_module, "hipModuleLoadData");
  library.bind(driver.module_function, "hipModuleGetFunction");
  library.bind(driver.resident_blocks, "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor");
  library.bind(driver.allocate, "hipMalloc");
  library.bind(driver.free, "hipFree");
  library.bind(driver.upload, "hipMemcpyHtoD");
  library.bind(driver.download, "hipMemcpyDtoH");
  library.bind(driver.fill, "hipMemsetD8Async");
  library.bind(driver.create_stream, "hipStreamCreateWithFlags");
  library.bind(driver.synchronize, "hipStreamSynchronize");
  library.bind(driver.capture_status, "hipStreamIsCapturing");
  library.bind(driver.exchange_capture_mode, "hipThreadExchangeStreamCaptureMode");
  library.bind(driver.create_event, "hipEventCreateWithFlags");
  library.bind(driver.destroy_event, "hipEventDestroy");
  library.bind(driver.record_event, "hipEventRecord");
  library.bind(driver.elapsed, "hipEventElapsedTime");
}

/// The plain name comes first, since that is how PyTorch loads its own copy.
Library find_library() {
  const std::string_view root = environment("ROCM_PATH");
  const std::string installed = text("{}/lib/libamdhip64.so", root.empty() ? "/opt/rocm" : root);
  const Library plain("libamdhip64.so");
  if (plain.is_open()) return plain;
  for (const char* name : {"libamdhip64.so.7", "libamdhip64.so.6", installed.c_str()}) {
    if (const Library library(name); library.is_open()) return library;
  }
  throw DeviceError(
      "cannot load AMD's HIP runtime: " + plain.error(),
      "install ROCm to use an AMD GPU; kernels run on the CPU's simulator without it");
}

}  // namespace

Driver open_hip_driver() {
  const Library library = find_library();
  Driver driver{.name = "AMD's HIP runtime"};
  Status (*start)(unsigned flags) = nullptr;
  Status (*version)(int*) = nullptr;
  Status (*device_count)(int*) = nullptr;
  library.bind(start, "hipInit");
  library.bind(version, "hipRuntimeGetVersion");
  library.bind(device_count, "hipGetDeviceCount");

  int number = 0;
  const int major = version(&number) == 0 ? number / 10'000'000 : oldest_major;
  if (major < oldest_major) {
    throw DeviceError(text("this is HIP {}, and gfx942 needs {} or later", major, oldest_major));
  }
  driver.version = 1000 * major + number / 100'000 % 100;
  bind_alike(driver, library);
  adapt(driver, library);
  driver.check(start(0), "start");
  driver.check(device_count(&driver.device_count), "count the GPUs");
  if (driver.device_count == 0) driver.fail(no_device, "start");
  return driver;
}

}  // namespace pavo::runtime::cuda
