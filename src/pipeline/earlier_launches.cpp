#include "pipeline/earlier_launches.h"

#include <algorithm>
#include <map>
#include <memory>

#include "ir/tile_queries.h"
#include "lower/lower.h"
#include "sim/simulate.h"
#include "sim/tensor_memory.h"

namespace pavo::pipeline {
namespace {

constexpr int64_t most_integers = 1 << 22;
constexpr int64_t most_steps = 20'000'000;

bool writes_integers(const Contract& contract) {
  return std::ranges::any_of(contract.tensors, [](const TensorParameter& tensor) {
    return tensor.access != Access::In && !is_float(tensor.dtype);
  });
}

/// Floats are not kept from launch to launch, so what is computed from them would be made up.
bool reads_computed_floats(const tile::Kernel& kernel) {
  for (int index = 0; index < std::ssize(kernel.contract.tensors); ++index) {
    const TensorParameter& tensor = kernel.contract.tensors[index];
    const bool is_such =
        tensor.is_computed && tensor.access == Access::In && is_float(tensor.dtype);
    if (is_such && tile::touches_tensor(kernel, index)) return true;
  }
  return false;
}

template <typename Visit>
void for_each_offset(const sim::TensorMemory& memory, const Visit& visit) {
  if (memory.empty()) return;
  sim::Index index(memory.shape().size());
  do {
    visit(index, memory.offset_of(index));
  } while (sim::next_index(index, memory.shape()));
}

/// Gives each integer tensor memory that holds its contents. Returns false if they are too large.
bool give_memory(const Contract& contract, sim::Arguments& arguments,
                 std::vector<std::vector<int64_t>>& storage) {
  for (size_t i = 0; i < contract.tensors.size(); ++i) {
    const TensorParameter& parameter = contract.tensors[i];
    if (is_float(parameter.dtype)) continue;
    sim::Tensor& tensor = arguments.tensors[i];
    if (tensor.shape[0] > most_integers / std::max<int64_t>(tensor.strides[0], 1)) return false;
    const sim::Tensor placeholder = tensor;
    tensor.data = storage.emplace_back(tensor.shape[0] * tensor.strides[0] + 1).data();
    const sim::TensorMemory source(parameter, placeholder);
    sim::TensorMemory target(parameter, tensor);
    for_each_offset(source,
                    [&](const sim::Index&, int64_t at) { target.store(at, source.load(at)); });
  }
  return true;
}

WitnessInput contents_of(const TensorParameter& parameter, const sim::Tensor& tensor) {
  WitnessInput contents{parameter.name};
  const sim::TensorMemory memory(parameter, tensor);
  for_each_offset(memory, [&](const sim::Index& index, int64_t at) {
    if (memory.load(at) != contents.fill) contents.elements.push_back({index, memory.load(at)});
  });
  return contents;
}

}  // namespace

std::function<bool(Witness&)> launches_before(const tile::Program& program, size_t step,
                                              const Target& target) {
  const auto lowered = std::make_shared<std::map<size_t, thread::Program>>();
  return [&program, step, &target, lowered](Witness& launch) {
    const Contract& contract = program.steps[step].kernel.contract;
    sim::Arguments arguments = sim::placeholder_arguments(contract, launch);
    std::vector<std::vector<int64_t>> storage;
    std::vector<size_t> needed;
    for (size_t earlier = 0; earlier < step; ++earlier) {
      if (writes_integers(program.steps[earlier].kernel.contract)) needed.push_back(earlier);
    }
    if (needed.empty()) return true;
    if (!give_memory(contract, arguments, storage)) return false;

    for (const size_t earlier : needed) {
      const tile::Kernel& kernel = program.steps[earlier].kernel;
      if (reads_computed_floats(kernel)) return false;
      if (!lowered->contains(earlier))
        lowered->emplace(earlier, lower(kernel, target, Variant::General));
      const sim::Result result =
          sim::simulate(kernel, lowered->at(earlier), arguments, {.step_limit = most_steps});
      if (result.finding || result.gave_up) return false;
    }
    for (size_t i = 0; i < contract.tensors.size(); ++i) {
      const TensorParameter& tensor = contract.tensors[i];
      if (!tensor.is_computed || is_float(tensor.dtype) || tensor.access == Access::Out) continue;
      launch.inputs.push_back(contents_of(tensor, arguments.tensors[i]));
    }
    return true;
  };
}

}  // namespace pavo::pipeline
