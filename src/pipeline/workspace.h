// A workload's tensors on one device, for callers that have no framework to own them.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "pipeline/kernel.h"
#include "runtime/gpu.h"
#include "runtime/workload.h"

namespace pavo::pipeline {

/// Where a workspace sends `pv.print`'s lines and warnings. Either may be null.
struct Console {
  std::function<void(const std::string&)> print;
  std::function<void(const std::string&)> warn;
};

class Workspace : private Host {
 public:
  /// Rows are padded wherever `kernel` needs it. The workload must outlive this.
  Workspace(Kernel& kernel, runtime::Workload& workload, runtime::Device device, Console console);

  /// Copies the workload's inputs as they now are, and resets.
  void fill();
  /// Restores the `InOut` tensors, and fills the `Out` tensors with ones, which is NaN in a float.
  void reset();
  /// Of any kernel that has the first one's parameters.
  void launch(Kernel& kernel) { kernel.launch(call_, *this); }
  void prepare(Kernel& kernel) { kernel.prepare(call_, *this); }
  std::optional<std::string> reason_to_fall_back(Kernel& kernel) {
    return kernel.reason_to_fall_back(call_, *this);
  }
  /// Waits for the launches, and reports a fault in one.
  void finish() const;
  runtime::HostTensor fetch(int tensor) const;
  /// The bytes of all the elements of all the tensors.
  int64_t bytes() const;

 private:
  runtime::TensorView allocate(int tensor, const std::vector<int64_t>& shape,
                               int64_t row_length) override;
  char* allocate_scratch(int64_t bytes) override;
  bool owns_padding(int /*tensor*/) override { return true; }
  void print(const std::string& line) override;
  void warn(const std::string& message) override;

  std::shared_ptr<char> memory_of(size_t bytes) const;
  void upload(int tensor);

  const runtime::Workload& workload_;
  Console console_;
  runtime::Gpu* gpu_ = nullptr;
  runtime::Call call_;
  struct Buffer {
    DType dtype = DType::F32;
    Access access = Access::In;
    std::shared_ptr<char> memory;
    size_t bytes = 0;
    size_t pitch = 0;  ///< Bytes from one row to the next.
  };
  std::vector<Buffer> buffers_;
  std::map<int64_t, std::shared_ptr<char>> scratch_;  ///< By size.
};

/// What `Workspace::reason_to_fall_back` would say, with nothing allocated.
std::optional<std::string> reason_to_fall_back(Kernel& kernel, runtime::Workload& workload,
                                               runtime::Device device);

}  // namespace pavo::pipeline
