#include "pipeline/workspace.h"

#include <algorithm>
#include <cstring>

namespace pavo::pipeline {
namespace {

using runtime::HostTensor;
using runtime::TensorView;

constexpr uint8_t poison = 0xFF;

void copy_rows(char* target, size_t target_pitch, const char* source, size_t source_pitch,
               size_t rows) {
  for (size_t row = 0; row < rows; ++row) {
    std::memcpy(target + row * target_pitch, source + row * source_pitch,
                std::min(target_pitch, source_pitch));
  }
}

size_t row_bytes(const TensorView& view) { return view.row_length() * size_in_bytes(view.dtype); }

/// Tensors at made-up addresses, which only a launch's guards may look at.
class Imagined : public Host {
 public:
  TensorView allocate(int /*tensor*/, const std::vector<int64_t>& /*shape*/,
                      int64_t /*row_length*/) override {
    throw InternalError("an imagined launch allocates");
  }
  char* allocate_scratch(int64_t /*bytes*/) override {
    throw InternalError("an imagined launch allocates");
  }
  bool owns_padding(int /*tensor*/) override { return false; }
  void print(const std::string& /*line*/) override {}
  void warn(const std::string& /*message*/) override {}
};

}  // namespace

std::optional<std::string> reason_to_fall_back(Kernel& kernel, runtime::Workload& workload,
                                               runtime::Device device) {
  runtime::Call call = workload.solved_call(kernel.signature());
  call.device = device;
  for (int i = 0; i < call.tensors.size(); ++i) {
    const std::vector<int64_t> shape = kernel.signature().shape_of(call, i);
    const bool padded = kernel.row_length(device, i, shape) != shape.back();
    TensorView& view = call.tensors[i].emplace(
        TensorView::dense(kernel.contract().tensors[i].dtype, shape, padded));
    view.data = reinterpret_cast<char*>((i + 1) * (largest_tensor_bytes + 1));
    view.device = device;
  }
  Imagined host;
  return kernel.reason_to_fall_back(call, host);
}

Workspace::Workspace(Kernel& kernel, runtime::Workload& workload, runtime::Device device,
                     Console console)
    : workload_(workload),
      console_(std::move(console)),
      gpu_(device.is_gpu() ? &runtime::Gpu::get(device) : nullptr),
      call_(workload.solved_call(kernel.signature())) {
  call_.device = device;
  for (int i = 0; i < call_.tensors.size(); ++i) {
    const TensorParameter& parameter = kernel.contract().tensors[i];
    buffers_.push_back({parameter.dtype, parameter.access});
    const std::vector<int64_t> shape = kernel.signature().shape_of(call_, i);
    call_.tensors[i] = allocate(i, shape, kernel.row_length(device, i, shape));
  }
}

void Workspace::fill() {
  for (int i = 0; i < buffers_.size(); ++i) upload(i);
}

std::shared_ptr<char> Workspace::memory_of(size_t bytes) const {
  if (gpu_ != nullptr) return runtime::allocate(*gpu_, bytes);
  static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= runtime::copy_alignment);
  runtime::check_host_memory(static_cast<int64_t>(bytes));
  return {new char[bytes], std::default_delete<char[]>()};
}

char* Workspace::allocate_scratch(int64_t bytes) {
  if (!scratch_.contains(bytes)) scratch_[bytes] = memory_of(bytes);
  return scratch_[bytes].get();
}

TensorView Workspace::allocate(int tensor, const std::vector<int64_t>& shape, int64_t row_length) {
  Buffer& buffer = buffers_[tensor];
  const bool padded = !shape.empty() && row_length != shape.back();
  TensorView view = TensorView::dense(buffer.dtype, shape, padded);
  buffer.pitch = row_length * size_in_bytes(buffer.dtype);
  buffer.bytes = view.empty() ? 0 : view.element_count() / view.row_length() * buffer.pitch;
  buffer.memory = memory_of(buffer.bytes);
  view.data = buffer.memory.get();
  view.device = call_.device;
  return view;
}

void Workspace::upload(int tensor) {
  const Buffer& buffer = buffers_[tensor];
  char* target = buffer.memory.get();
  const std::optional<HostTensor>& input = workload_.tensors[tensor];
  if (buffer.bytes == 0) return;
  if (!input) {
    if (gpu_ != nullptr) return gpu_->fill(target, poison, buffer.bytes, nullptr);
    std::memset(target, poison, buffer.bytes);
    return;
  }
  const char* source = input->bytes.data();
  std::vector<char> padded;
  if (input->bytes.size() != buffer.bytes) {
    padded.assign(buffer.bytes, static_cast<char>(poison));
    copy_rows(padded.data(), buffer.pitch, source, row_bytes(*call_.tensors[tensor]),
              buffer.bytes / buffer.pitch);
    source = padded.data();
  }
  if (gpu_ != nullptr) return gpu_->upload(target, source, buffer.bytes);
  std::memcpy(target, source, buffer.bytes);
}

void Workspace::reset() {
  for (int i = 0; i < buffers_.size(); ++i) {
    if (buffers_[i].access != Access::In) upload(i);
  }
}

void Workspace::finish() const {
  if (gpu_ != nullptr) gpu_->synchronize(nullptr);
}

HostTensor Workspace::fetch(int tensor) const {
  const Buffer& buffer = buffers_[tensor];
  const TensorView& view = *call_.tensors[tensor];
  HostTensor result(view.dtype, {view.extents().begin(), view.extents().end()});
  if (buffer.bytes == 0) return result;
  const char* source = buffer.memory.get();
  if (gpu_ != nullptr && buffer.bytes == result.bytes.size()) {
    gpu_->download(result.bytes.data(), source, buffer.bytes, nullptr);
    return result;
  }
  std::vector<char> downloaded;
  if (gpu_ != nullptr) {
    downloaded.resize(buffer.bytes);
    gpu_->download(downloaded.data(), source, buffer.bytes, nullptr);
    source = downloaded.data();
  }
  copy_rows(result.bytes.data(), row_bytes(view), source, buffer.pitch,
            buffer.bytes / buffer.pitch);
  return result;
}

int64_t Workspace::bytes() const {
  int64_t total = 0;
  for (const auto& view : call_.tensors)
    total += view->element_count() * size_in_bytes(view->dtype);
  return total;
}

void Workspace::print(const std::string& line) {
  if (console_.print) console_.print(line);
}

void Workspace::warn(const std::string& message) {
  if (console_.warn) console_.warn(message);
}

}  // namespace pavo::pipeline
