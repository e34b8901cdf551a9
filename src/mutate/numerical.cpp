#include "mutate/numerical.h"

#include <cmath>
#include <cstring>

#include "base/text.h"
#include "mutate/launches.h"
#include "sim/simulate.h"

namespace pavo::mutate {
namespace {

/// Of an element's own size plus the typical size, as tests of bf16 kernels allow.
constexpr double tolerance = 0.02;
/// A mutant that takes this many times the original's steps has hung.
constexpr int64_t patience = 16;

std::vector<char> random_contents(const TensorParameter& parameter, const sim::Tensor& tensor,
                                  Random& random) {
  const size_t width = size_in_bytes(parameter.dtype);
  std::vector<char> bytes(tensor.shape[0] * tensor.strides[0] * width);
  if (parameter.access == Access::Out) return bytes;
  const auto set = [&](int64_t position, int64_t bits) {
    std::memcpy(&bytes[position * width], &bits, width);
  };
  for (size_t position = 0; position < bytes.size() / width; ++position) {
    const float real = static_cast<float>(random.below(2001) - 1000) / 1000;
    set(position,
        is_float(parameter.dtype) ? encode_float(parameter.dtype, real) : tensor.contents.fill);
  }
  for (const auto& [index, value] : tensor.contents.elements) {
    int64_t position = 0;
    for (size_t axis = 0; axis < index.size(); ++axis)
      position += index[axis] * tensor.strides[axis];
    set(position, value);
  }
  return bytes;
}

bool is_close(DType dtype, const std::vector<char>& got, const std::vector<char>& expected) {
  if (!is_float(dtype) || got == expected) return got == expected;
  const size_t width = size_in_bytes(dtype);
  const size_t count = expected.size() / width;
  const auto at = [&](const std::vector<char>& bytes, size_t position) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[position * width], width);
    return double{decode_float(dtype, bits)};
  };
  double typical = 0;
  for (size_t i = 0; i < count; ++i)
    typical += std::fabs(at(expected, i)) / static_cast<double>(count);
  for (size_t i = 0; i < count; ++i) {
    const double allowed = tolerance * (std::fabs(at(expected, i)) + typical);
    if (!(std::fabs(at(got, i) - at(expected, i)) <= allowed)) return false;
  }
  return true;
}

}  // namespace

NumericalTest::NumericalTest(const Subject& original) {
  const Contract& contract = original.kernel.contract;
  Random random(0);
  const std::optional<Witness> launch = round_launch(original.kernel, random);
  std::optional<std::vector<Bytes>> outputs;
  if (launch) {
    launch_ = *launch;
    const sim::Arguments arguments = sim::placeholder_arguments(contract, launch_);
    for (size_t i = 0; i < contract.tensors.size(); ++i) {
      initial_.push_back(random_contents(contract.tensors[i], arguments.tensors[i], random));
    }
    outputs = run(original, steps_);
  }
  if (!outputs) {
    throw UserError(
        FindingKind::Usage, original.kernel.span, "this kernel does not run at a round shape",
        "mutate kernels that are right, and whose inputs may hold one value throughout");
  }
  expected_ = std::move(*outputs);
}

std::optional<std::vector<NumericalTest::Bytes>> NumericalTest::run(const Subject& subject,
                                                                    int64_t& steps) const {
  std::vector<Bytes> tensors = initial_;
  sim::Arguments arguments = sim::placeholder_arguments(subject.kernel.contract, launch_);
  for (size_t i = 0; i < tensors.size(); ++i) arguments.tensors.at(i).data = tensors[i].data();
  const sim::Result result =
      sim::simulate(subject.kernel, subject.program, arguments, {.step_limit = steps_ * patience});
  steps = result.steps;
  if (result.finding || result.gave_up) return std::nullopt;
  return tensors;
}

bool NumericalTest::passes(const Subject& mutant) const {
  int64_t steps = 0;
  const std::optional<std::vector<Bytes>> got = run(mutant, steps);
  for (size_t i = 0; got && i < got->size(); ++i) {
    if (!is_close(mutant.kernel.contract.tensors[i].dtype, (*got)[i], expected_[i])) return false;
  }
  return got.has_value();
}

}  // namespace pavo::mutate
