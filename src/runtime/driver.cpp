#include "runtime/driver.h"

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/library.h"

namespace pavo::runtime::cuda {
namespace {

constexpr Status no_device = 100;
constexpr Status unsupported_ptx_version = 222;
constexpr int oldest_version = 12000;

void bind_all(Driver& driver, const Library& library) {
  library.bind(driver.device, "cuDeviceGet");
  library.bind(driver.device_name, "cuDeviceGetName");
  library.bind(driver.device_attribute, "cuDeviceGetAttribute");
  library.bind(driver.retain_primary_context, "cuDevicePrimaryCtxRetain");
  library.bind(driver.current_context, "cuCtxGetCurrent");
  library.bind(driver.push_context, "cuCtxPushCurrent_v2");
  library.bind(driver.pop_context, "cuCtxPopCurrent_v2");
  library.bind(driver.load_module, "cuModuleLoadData");
  library.bind(driver.module_function, "cuModuleGetFunction");
  library.bind(driver.set_function_attribute, "cuFuncSetAttribute");
  library.bind(driver.resident_blocks, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  library.bind(driver.resident_clusters, "cuOccupancyMaxActiveClusters");
  library.bind(driver.encode_tensor_map, "cuTensorMapEncodeTiled");
  library.bind(driver.launch, "cuLaunchKernelEx");
  library.bind(driver.allocate, "cuMemAlloc_v2");
  library.bind(driver.free, "cuMemFree_v2");
  library.bind(driver.upload, "cuMemcpyHtoD_v2");
  library.bind(driver.download, "cuMemcpyDtoH_v2");
  library.bind(driver.fill, "cuMemsetD8Async");
  library.bind(driver.create_stream, "cuStreamCreate");
  library.bind(driver.synchronize, "cuStreamSynchronize");
  library.bind(driver.stream_id, "cuStreamGetId");
  library.bind(driver.capture_status, "cuStreamIsCapturing");
  library.bind(driver.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  library.bind(driver.create_event, "cuEventCreate");
  library.bind(driver.destroy_event, "cuEventDestroy_v2");
  library.bind(driver.record_event, "cuEventRecord");
  library.bind(driver.elapsed, "cuEventElapsedTime");
}

Driver open_driver() {
  const Library library("libcuda.so.1");
  if (!library.is_open()) {
    throw DeviceError("cannot load the NVIDIA driver: " + library.error(),
                      "install it to use a GPU; kernels run on the CPU's simulator without it");
  }
  Driver driver{};
  Status (*start)(unsigned flags) = nullptr;
  Status (*version)(int*) = nullptr;
  Status (*device_count)(int*) = nullptr;
  library.bind(start, "cuInit");
  library.bind(version, "cuDriverGetVersion");
  library.bind(device_count, "cuDeviceGetCount");
  library.bind(driver.error_name, "cuGetErrorName");
  library.bind(driver.error_string, "cuGetErrorString");

  driver.check(start(0), "start");
  driver.check(version(&driver.version), "tell its version");
  if (driver.version < oldest_version) {
    throw DeviceError(text("the NVIDIA driver supports CUDA {}.{}, and Pavo needs 12 or later",
                           driver.version / 1000, driver.version % 1000 / 10));
  }
  driver.check(device_count(&driver.device_count), "count the GPUs");
  if (driver.device_count == 0) driver.fail(no_device, "start");
  bind_all(driver, library);
  return driver;
}

}  // namespace

const Driver& Driver::get(Vendor vendor) {
  if (vendor == Vendor::Amd) {
    static const Driver hip = open_hip_driver();
    return hip;
  }
  static const Driver driver = open_driver();
  return driver;
}

void Driver::fail(Status status, std::string_view action) const {
  const char* code = nullptr;
  const char* description = nullptr;
  if (error_name(status, &code) != 0 || error_string(status, &description) != 0) {
    throw DeviceError(text("{} could not {}: error {}", name, action, status));
  }
  throw DeviceError(text("{} could not {}: {} ({})", name, action, description, code),
                    status == unsupported_ptx_version
                        ? "NVRTC is newer than the driver; set PAVO_NVRTC to an older one"
                        : "");
}

}  // namespace pavo::runtime::cuda
