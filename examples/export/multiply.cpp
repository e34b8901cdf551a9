// Runs an exported GEMM, and checks every element. It links nothing of Pavo's but gemm.o.
#include <cuda.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "gemm.h"

namespace {

constexpr int m = 300;
constexpr int n = 264;
constexpr int k = 136;

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "the driver failed with error %d\n", result);
  std::exit(2);
}

/// Small integers, whose products sum exactly even in bf16.
float element(int row, int column) {
  return static_cast<float>((row * 7 + column * 5) % 11 % 3 - 1);
}

uint16_t bf16_of(float value) { return std::bit_cast<uint32_t>(value) >> 16; }

PavoTensor matrix(int rows, int columns) {
  std::vector<uint16_t> values;
  for (int i = 0; i < rows * columns; ++i)
    values.push_back(bf16_of(element(i / columns, i % columns)));
  CUdeviceptr memory = 0;
  check(cuMemAlloc(&memory, 2 * values.size()));
  check(cuMemcpyHtoD(memory, values.data(), 2 * values.size()));
  return {reinterpret_cast<void*>(memory), 2, {rows, columns}, {}};
}

}  // namespace

int main() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxPushCurrent(context));

  const PavoTensor a = matrix(m, k);
  const PavoTensor b = matrix(n, k);
  const PavoTensor c = matrix(m, n);
  if (const char* error = gemm(a, b, c, nullptr)) {
    std::fputs(error, stderr);
    return 2;
  }
  std::printf("With b in the place of c: %s", gemm(a, b, b, nullptr));

  std::vector<uint16_t> result(size_t{m} * n);
  check(cuMemcpyDtoH(result.data(), reinterpret_cast<CUdeviceptr>(c.data), 2 * result.size()));
  int wrong = 0;
  for (int i = 0; i < m * n; ++i) {
    float sum = 0;
    for (int j = 0; j < k; ++j) sum += element(i / n, j) * element(i % n, j);
    wrong += result[i] != bf16_of(sum) ? 1 : 0;
  }
  std::printf("%d of %d elements are wrong\n", wrong, m * n);
  return wrong == 0 ? 0 : 1;
}
