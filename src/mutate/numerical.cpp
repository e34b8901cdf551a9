#include "mutate/numerical.h"

#include <cmath>
#include <cstring>

#include "mutate/launches.h"

namespace pavo::mutate {
namespace {

/// Of an element's own size plus the typical size, as tests of bf16 kernels allow.
constexpr double tolerance = 0.02;
/// In multiples of the original's steps.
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
  launch_ = round_launch(original.kernel, random).value_or(Witness{});
  const sim::Arguments arguments = sim::placeholder_arguments(contract, launch_);
  for (size_t i = 0; i < contract.tensors.size(); ++i) {
    initial_.push_back(random_contents(contract.tensors[i], arguments.tensors[i], random));
  }
  const sim::Result result = run(original, expected_);
  if (result.finding) {
    throw UserError(
        FindingKind::Usage, original.kernel.span,
        "this kernel does not run at a round shape: " + result.finding->message,
        "mutate kernels that are right, and whose inputs may hold one value throughout");
  }
  steps_ = result.steps;
}

sim::Result NumericalTest::run(const Subject& subject, std::vector<Bytes>& tensors) const {
  tensors = initial_;
  sim::Arguments arguments = sim::placeholder_arguments(subject.kernel.contract, launch_);
  for (size_t i = 0; i < tensors.size(); ++i) arguments.tensors.at(i).data = tensors[i].data();
  return sim::simulate(subject.kernel, subject.program, arguments,
                       {.step_limit = steps_ * patience});
}

std::optional<bool> NumericalTest::passes(const Subject& mutant) const {
  std::vector<Bytes> got;
  const sim::Result result = run(mutant, got);
  if (result.gave_up || (result.finding && !needs_witness(result.finding->kind)))
    return std::nullopt;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!is_close(mutant.kernel.contract.tensors[i].dtype, got[i], expected_[i])) return false;
  }
  return !result.finding;
}

}  // namespace pavo::mutate
