#include "runtime/host_tensor.h"

#include <sys/resource.h>
#include <unistd.h>

#include <cstring>

#include "base/text.h"
#include "runtime/errors.h"

namespace pavo::runtime {

void check_host_memory(int64_t bytes) {
  int64_t usable = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  if (rlimit cap{}; getrlimit(RLIMIT_AS, &cap) == 0 && cap.rlim_cur < static_cast<rlim_t>(usable)) {
    usable = static_cast<int64_t>(cap.rlim_cur);
  }
  if (bytes <= usable / 2) return;
  refuse(text("the data needs {} bytes, and the limit is {}: half of this process's memory", bytes,
              usable / 2),
         "use a smaller shape");
}

HostTensor::HostTensor(DType dtype, std::vector<int64_t> shape)
    : dtype(dtype), shape(std::move(shape)) {
  const int64_t count = byte_range(view()).end;
  check_host_memory(count);
  bytes.resize(count);
}

double HostTensor::at(int64_t position) const {
  const int size = size_in_bytes(dtype);
  const char* element = &bytes[position * size];
  if (!is_float(dtype)) return static_cast<double>(load_integer(dtype, element));
  uint32_t bits = 0;
  std::memcpy(&bits, element, size);
  return decode_float(dtype, bits);
}

void HostTensor::set(int64_t position, const sim::Scalar& value) {
  const int size = size_in_bytes(dtype);
  const uint64_t bits = bits_of(dtype, value);
  std::memcpy(&bytes[position * size], &bits, size);
}

TensorView HostTensor::view() {
  TensorView result = TensorView::dense(dtype, shape, false);
  result.data = bytes.data();
  return result;
}

}  // namespace pavo::runtime
