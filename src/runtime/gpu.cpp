#include "runtime/gpu.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::runtime {
namespace {

constexpr size_t cell_bytes = 32;
constexpr int cells_in_block = 1024;

cuda::Pointer pointer(const char* address) { return reinterpret_cast<cuda::Pointer>(address); }

Vendor vendor_of(Device device) {
  return device.kind == Device::Kind::Hip ? Vendor::Amd : Vendor::Nvidia;
}

int handle_of(const cuda::Driver& driver, Device device) {
  if (device.index < 0 || device.index >= driver.device_count) {
    throw DeviceError(text("there is no device {}; the driver sees {} GPU(s)", to_string(device),
                           driver.device_count));
  }
  int handle = 0;
  driver.check(driver.device(&handle, device.index), "open the GPU");
  return handle;
}

std::optional<Device> first_gpu(const Target* target) {
  for (const Device device : {Device{Device::Kind::Cuda}, Device{Device::Kind::Hip}}) {
    if (target != nullptr && target->vendor != vendor_of(device)) continue;
    try {
      cuda::Driver::get(vendor_of(device));
      return device;
    } catch (const DeviceError&) {
      // This vendor has no driver or no GPU here.
    }
  }
  return std::nullopt;
}

}  // namespace

GpuProperties GpuProperties::of(Device which_gpu) {
  using enum cuda::DeviceAttribute;
  const cuda::Driver& driver = cuda::Driver::get(vendor_of(which_gpu));
  const int device = handle_of(driver, which_gpu);
  const auto attribute = [&](cuda::DeviceAttribute which) {
    int value = 0;
    driver.check(driver.device_attribute(&value, which, device), "describe the GPU");
    return value;
  };
  std::array<char, 256> name{};
  driver.check(driver.device_name(name.data(), name.size() - 1, device), "name the GPU");
  return {name.data(),
          vendor_of(which_gpu),
          10 * attribute(Major) + attribute(Minor),
          attribute(Processors),
          attribute(CacheBytes),
          attribute(MaxSharedBytes),
          attribute(Kilohertz) / 1e3,
          2 * (attribute(MemoryKilohertz) / 1e3) * attribute(MemoryBusBits) / 8};
}

Device device_named(const std::string& name, const Target* target) {
  if (name == "cpu") return {};
  if (name == "auto") return first_gpu(target).value_or(Device{});
  if (name == "gpu") {
    const bool wants_amd = target != nullptr && target->vendor == Vendor::Amd;
    return first_gpu(target).value_or(Device{wants_amd ? Device::Kind::Hip : Device::Kind::Cuda});
  }
  const size_t colon = name.find(':');
  const std::string kind = name.substr(0, colon);
  if (kind == "cuda" || kind == "hip") {
    Device device{kind == "hip" ? Device::Kind::Hip : Device::Kind::Cuda};
    if (colon == std::string::npos) return device;
    const char* end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(&name[colon + 1], end, device.index);
    if (error == std::errc() && stop == end) return device;
  }
  refuse(text("there is no device `{}`", name),
         "--device takes auto, cpu, cuda, cuda:N, hip or hip:N");
}

bool runs_on(const Target& target, const GpuProperties& gpu) {
  if (target.vendor != gpu.vendor) return false;
  return gpu.compute_capability == target.compute_capability ||
         (target.runs_on_later_chips && gpu.compute_capability > target.compute_capability);
}

const Target& target_for(const GpuProperties& gpu, const Target* chosen) {
  const Target* best = nullptr;
  for (const Target& target : targets()) {
    if (!runs_on(target, gpu) || (chosen != nullptr && target.name != chosen->name)) continue;
    if (best == nullptr || target.compute_capability > best->compute_capability) best = &target;
  }
  if (best != nullptr) return *best;
  const std::string chip = text("{} (compute capability {}.{})", gpu.name,
                                gpu.compute_capability / 10, gpu.compute_capability % 10);
  if (chosen != nullptr) {
    throw DeviceError(text("code for {} does not run on {}", chosen->name, chip),
                      "leave out --target and PAVO_TARGET, and the GPU decides");
  }
  throw DeviceError(text("{} is not supported", chip),
                    "the targets are " + join(targets(), ", ", [](auto& t) { return t.name; }));
}

Gpu::Gpu(Device device)
    : driver_(cuda::Driver::get(vendor_of(device))), properties_(GpuProperties::of(device)) {
  driver_.check(driver_.retain_primary_context(&context_, handle_of(driver_, device)),
                "make a context");
}

Gpu& Gpu::get(Device device) {
  static std::mutex mutex;
  static std::map<std::pair<Device::Kind, int>, std::unique_ptr<Gpu>> gpus;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Gpu>& gpu = gpus[{device.kind, device.index}];
  if (!gpu) gpu.reset(new Gpu(device));
  return *gpu;
}

Gpu::Scope::Scope(const Gpu& gpu) : driver_(gpu.driver_) {
  cuda::Handle current = nullptr;
  driver_.check(driver_.current_context(&current), "find the current context");
  if (current == gpu.context_) return;
  driver_.check(driver_.push_context(gpu.context_), "switch to the GPU's context");
  pushed_ = true;
}

Gpu::Scope::~Scope() {
  cuda::Handle popped = nullptr;
  if (pushed_) driver_.pop_context(&popped);
}

Gpu::Setup::Setup(const Gpu& gpu) : driver_(gpu.driver_), scope_(gpu) {
  driver_.check(driver_.exchange_capture_mode(&mode_), "relax graph capture");
}

Gpu::Setup::~Setup() { driver_.exchange_capture_mode(&mode_); }

void Gpu::upload(char* target, const void* source, size_t bytes) const {
  const Scope scope(*this);
  if (bytes > 0) driver_.check(driver_.upload(pointer(target), source, bytes), "copy to the GPU");
}

void Gpu::download(void* target, const char* source, size_t bytes, void* stream) const {
  if (bytes == 0) return;
  synchronize(stream);
  const Scope scope(*this);
  driver_.check(driver_.download(target, pointer(source), bytes), "copy from the GPU");
}

void Gpu::fill(char* target, uint8_t value, size_t bytes, void* stream) const {
  const Scope scope(*this);
  if (bytes > 0) driver_.check(driver_.fill(pointer(target), value, bytes, stream), "fill memory");
}

void Gpu::synchronize(void* stream) const {
  const Scope scope(*this);
  driver_.check(driver_.synchronize(stream), "finish the GPU's work");
}

bool Gpu::is_capturing(void* stream) const {
  const Scope scope(*this);
  auto status = cuda::CaptureStatus::None;
  driver_.check(driver_.capture_status(stream, &status), "describe the stream");
  return status != cuda::CaptureStatus::None;
}

char* Gpu::take_cell() {
  if (cells_left_ == 0) {
    const Setup setup(*this);
    driver_.check(driver_.allocate(&next_cell_, cells_in_block * cell_bytes), "allocate memory");
    if (own_stream_ == nullptr) {
      driver_.check(driver_.create_stream(&own_stream_, cuda::StreamKind::NonBlocking),
                    "make a stream");
    }
    fill(reinterpret_cast<char*>(next_cell_), 0, cells_in_block * cell_bytes, own_stream_);
    synchronize(own_stream_);
    cells_left_ = cells_in_block;
  }
  --cells_left_;
  return reinterpret_cast<char*>(std::exchange(next_cell_, next_cell_ + cell_bytes));
}

char* Gpu::stand_in(bool for_stores, void* stream) {
  const std::lock_guard lock(mutex_);
  char*& cell = stand_ins_[for_stores ? 1 : 0];
  if (cell == nullptr) cell = take_cell();
  if (!for_stores) fill(cell, 0, cell_bytes, stream);
  return cell;
}

char* Gpu::work_counter(void* stream) {
  const std::lock_guard lock(mutex_);
  // A graph may be replayed on any stream, so each launch in it keeps a counter of its own.
  if (is_capturing(stream)) return take_cell();
  const Scope scope(*this);
  unsigned long long id = 0;
  driver_.check(driver_.stream_id(stream, &id), "identify the stream");
  char*& cell = counters_[id];
  if (cell == nullptr) cell = take_cell();
  return cell;
}

std::shared_ptr<char> allocate(const Gpu& gpu, size_t bytes) {
  const Gpu::Scope scope(gpu);
  cuda::Pointer memory = 0;
  gpu.driver().check(gpu.driver().allocate(&memory, std::max<size_t>(bytes, 1)),
                     text("allocate {} bytes", bytes));
  const auto release = [&gpu](char* data) {
    try {
      const Gpu::Scope inner(gpu);
      gpu.driver().free(pointer(data));
    } catch (const DeviceError&) {
      // The context is lost, and its memory with it.
    }
  };
  return {reinterpret_cast<char*>(memory), release};
}

}  // namespace pavo::runtime
