#include "cli/setup.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "base/text.h"
#include "pipeline/check.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "runtime/npy.h"

namespace pavo::cli {
namespace {

using runtime::refuse;

sim::Scalar parse_scalar(const ScalarParameter& parameter, const std::string& value) {
  if (!is_float(parameter.dtype)) return {parse_integer(value, "--scalar", parameter.name)};
  double real = 0;
  const char* end = value.data() + value.size();
  const auto [stop, error] = std::from_chars(value.data(), end, real);
  if (error == std::errc() && stop == end) return {.real = real};
  refuse(text("--scalar needs a number for `{}`, but got `{}`", parameter.name, value));
}

sim::Scalar missing_scalar(const ScalarParameter& parameter, const Options& options) {
  if (const auto value = parameter.default_value) {
    return is_float(parameter.dtype) ? sim::Scalar{.real = *value}
                                     : sim::Scalar{static_cast<int64_t>(*value)};
  }
  // Beside random tensors any factor will do. Beside the user's data, a guess would mislead.
  if (is_float(parameter.dtype) && options.inputs.empty()) return {.real = 1};
  refuse(text("scalar `{}` has no value", parameter.name),
         text("give it with --scalar {}=VALUE", parameter.name), parameter.span);
}

/// --shape may name integer scalars too, as it may for `pavo check`.
runtime::Workload dims_and_scalars(const Contract& contract, const NamedIntegers& shape,
                                   const Options& options) {
  const auto assignments = split_assignments(options.scalars, "--scalar");
  std::map<std::string, std::string> given(assignments.begin(), assignments.end());
  runtime::Workload workload;
  for (const auto& [name, value] : shape) {
    const bool scalar = std::any_of(contract.scalars.begin(), contract.scalars.end(),
                                    [&name = name](const auto& each) { return each.name == name; });
    if (!scalar) {
      workload.dims.emplace_back(name, value);
    } else if (!given.emplace(name, std::to_string(value)).second) {
      refuse(text("both --shape and --scalar give `{}`", name));
    }
  }
  for (const ScalarParameter& parameter : contract.scalars) {
    const auto entry = given.extract(parameter.name);
    workload.scalars.push_back(entry ? parse_scalar(parameter, entry.mapped())
                                     : missing_scalar(parameter, options));
  }
  if (!given.empty()) refuse(text("the kernel has no scalar `{}`", given.begin()->first));
  workload.tensors.resize(contract.tensors.size());
  return workload;
}

std::shared_ptr<pipeline::Source> source_of(const front::Module& module, const Options& options,
                                            NamedIntegers& shape, front::Constants& constants) {
  const std::string name = pipeline::select_kernel(module, options.kernel);
  pipeline::pin_sizes(module.interface(name), shape, constants);
  return std::make_shared<pipeline::Source>(module, name, constants);
}

/// Inputs are drawn on the host, and the simulator works on a copy of every tensor.
int64_t host_bytes(const runtime::Signature& signature, const runtime::Call& call,
                   runtime::Device device) {
  const std::vector<TensorParameter>& tensors = signature.contract().tensors;
  int64_t total = 0;
  for (int i = 0; i < std::ssize(tensors); ++i) {
    const auto view =
        runtime::TensorView::dense(tensors[i].dtype, signature.shape_of(call, i), false);
    const int copies = (tensors[i].access == Access::Out ? 0 : 1) + (device.is_gpu() ? 0 : 1);
    total += copies * std::min(byte_range(view).end, largest_tensor_bytes);
  }
  return total;
}

}  // namespace

Setup::Setup(const Options& options)
    : module(front::Module::from_file(options.files.front())),
      shape(shape_of(options)),
      constants(constants_of(options)),
      kernel(source_of(module, options, shape, constants), chosen_target(options)),
      device(runtime::device_named(options.device, chosen_target(options))),
      workload(dims_and_scalars(kernel.contract(), shape, options)) {
  for (const auto& [name, path] : split_assignments(options.inputs, "--input")) {
    const int index = tensor_named(kernel.contract(), name, "--input");
    const TensorParameter& parameter = kernel.contract().tensors[index];
    if (parameter.access == Access::Out) {
      refuse(text("`{}` is an output, so it takes no --input", name), {}, parameter.span);
    }
    workload.tensors[index] = runtime::parse_npy(runtime::read_file(path), path, parameter);
  }
}

void Setup::draw_inputs(uint64_t seed) {
  // A refusal should not wait for a gigabyte of random numbers.
  const runtime::Call call = workload.solved_call(kernel.signature());
  kernel.admit(device);
  runtime::check_host_memory(host_bytes(kernel.signature(), call, device));
  runtime::draw_missing_inputs(workload, kernel.signature(), seed);
}

std::string Setup::launch_title() {
  const Contract& contract = kernel.contract();
  std::string values = spell(kernel.signature().integers(workload.solved_call(kernel.signature())));
  for (size_t i = 0; i < contract.scalars.size(); ++i) {
    if (!is_float(contract.scalars[i].dtype)) continue;
    values += text(" {}={}", contract.scalars[i].name, workload.scalars[i].real);
  }
  const std::string instance = kernel.instance().empty() ? "" : text("[{}]", kernel.instance());
  return text("{}{}{}{}", kernel.definition().name, instance, values.empty() ? "" : " at ", values);
}

std::string Setup::title() {
  return text("{} on {} ({}, {})", launch_title(), to_string(device),
              device.is_gpu() ? runtime::Gpu::get(device).properties().name : "simulator",
              kernel.target(device).name);
}

int tensor_named(const Contract& contract, const std::string& name, std::string_view flag) {
  for (int i = 0; i < contract.tensors.size(); ++i) {
    if (contract.tensors[i].name == name) return i;
  }
  refuse(text("{} names `{}`, but the kernel has no such tensor", flag, name),
         "it has " + join(contract.tensors, ", ", [](const auto& tensor) { return tensor.name; }));
}

void protect_sources(const front::Module& module, const std::string& output) {
  for (const auto& source : module.sources()) {
    if (!runtime::same_file(source->path, output)) continue;
    refuse(text("the output would overwrite the source file `{}`", source->path));
  }
}

pipeline::Console terminal() {
  return {[](const std::string& line) { print(line + "\n"); }, warn};
}

std::string spell(const NamedIntegers& values) {
  return join(values, " ", [](const auto& pair) { return text("{}={}", pair.first, pair.second); });
}

}  // namespace pavo::cli
