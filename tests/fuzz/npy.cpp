// Any bytes give a UserError, or a tensor that survives being written and read again.
#include "runtime/npy.h"

#include "base/finding.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace pavo;
  for (const DType dtype : {DType::Bool, DType::I64, DType::BF16, DType::F32}) {
    const TensorParameter parameter{.name = "x", .dtype = dtype, .shape = {2, 3}};
    std::optional<runtime::HostTensor> tensor;
    try {
      tensor = runtime::parse_npy({data, size}, "fuzz.npy", parameter);
    } catch (const UserError&) {
      continue;
    }
    expect(runtime::parse_npy(to_npy(*tensor), "again.npy", parameter).shape == tensor->shape,
           "a tensor keeps its shape");
  }
  return 0;
}
