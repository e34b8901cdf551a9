#include "sim/support.h"

#include <fstream>
#include <map>
#include <random>
#include <sstream>

#include "front/front.h"
#include "lower/lower.h"
#include "sim/arithmetic.h"
#include "sim/tensor_memory.h"

namespace pavo::sim::testing {
namespace {

bool merges(const tile::Op& op) {
  if (const auto* map = op.as<tile::Map>()) {
    return map->function == Function::Add || map->function == Function::Max ||
           map->function == Function::Min;
  }
  return op.as<tile::Reduce>() != nullptr || op.as<tile::Mma>() != nullptr ||
         op.as<tile::Wgmma>() != nullptr;
}

tile::ConsumedFields consumed_fields(const tile::Kernel& kernel, const Pairs& consumes) {
  tile::ConsumedFields consumed;
  const std::vector<std::string>& fields = kernel.contract.fields;
  for (tile::OpId id = 0; id < static_cast<tile::OpId>(kernel.ops.size()); ++id) {
    const tile::Op& op = kernel.op(id);
    if (!merges(op) || !is_float(kernel.value(op.results[0]).dtype)) continue;
    for (const auto& [words, field] : consumes) {
      if (op.span.file->line(op.span.line).find(words) == std::string::npos) continue;
      const auto found = std::find(fields.begin(), fields.end(), field);
      if (found != fields.end())
        consumed[id].push_back(static_cast<FieldId>(found - fields.begin()));
    }
  }
  return consumed;
}

}  // namespace

Compiled compile(std::string source, const Pairs& edits, const Pairs& consumes, Variant variant) {
  for (const auto& [from, to] : edits) {
    expect(source.find(from) != std::string::npos, "an edit does not apply");
    source.replace(source.find(from), from.size(), to);
  }
  const front::Module module = front::Module::from_text("kernel.py", source);
  Compiled compiled{module.build(module.kernel_names().at(0))};
  compiled.program = lower(compiled.kernel, default_target(), variant);
  compiled.consumed = consumed_fields(compiled.kernel, consumes);
  return compiled;
}

Compiled sample(const std::string& name, const Pairs& edits, Variant variant) {
  static const Pairs consumes = {{"pv.mma(", "k"},        {"pv.wgmma(slot", "k"},
                                 {"pv.wgmma(query", "c"}, {"pv.wgmma(p,", "key"},
                                 {"axis=1", "key"},       {"axis=0", "col"}};
  std::stringstream source;
  source << std::ifstream(PAVO_SOURCE_DIR "/examples/kernels/" + name + ".py").rdbuf();
  return compile(source.str(), edits, consumes, variant);
}

Result check(const Compiled& compiled, const Witness& launch, Options options) {
  options.check = true;
  options.consumed = &compiled.consumed;
  return simulate(compiled.kernel, compiled.program,
                  placeholder_arguments(compiled.kernel.contract, launch), options);
}

std::string outcome(const Result& result) {
  return result.finding ? render(*result.finding) : result.gave_up ? "gave up" : "clean";
}

HostArguments::HostArguments(const Compiled& compiled, const NamedIntegers& shape)
    : arguments(placeholder_arguments(compiled.kernel.contract, {.shape = shape})),
      contract_(compiled.kernel.contract) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (size_t i = 0; i < arguments.tensors.size(); ++i) {
    Tensor& tensor = arguments.tensors[i];
    const DType dtype = contract_.tensors[i].dtype;
    const int64_t elements = tensor.shape[0] * tensor.strides[0];
    tensor.data = storage_.emplace_back(elements * size_in_bytes(dtype) / 16 + 1).data();
    TensorMemory memory(contract_.tensors[i], tensor);
    for (int64_t offset = 0; offset < elements; ++offset) {
      memory.store(offset, is_float(dtype) ? encode_float(dtype, uniform(random)) : 0);
    }
  }
}

size_t HostArguments::find(const std::string& tensor) const {
  size_t i = 0;
  while (contract_.tensors.at(i).name != tensor) ++i;
  return i;
}

double HostArguments::get(const std::string& tensor, const std::vector<int64_t>& index) const {
  const TensorMemory memory(contract_.tensors[find(tensor)], arguments.tensors[find(tensor)]);
  const int64_t value = memory.load(memory.offset_of(index));
  return is_float(memory.dtype()) ? real_of(memory.dtype(), value) : static_cast<double>(value);
}

void HostArguments::set(const std::string& tensor, const std::vector<int64_t>& index,
                        double value) {
  TensorMemory memory(contract_.tensors[find(tensor)], arguments.tensors[find(tensor)]);
  memory.store(memory.offset_of(index),
               is_float(memory.dtype()) ? encode_float(memory.dtype(), static_cast<float>(value))
                                        : static_cast<int64_t>(value));
}

}  // namespace pavo::sim::testing
