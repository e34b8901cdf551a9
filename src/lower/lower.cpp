// The lowering, in order. Building the Context runs its analyses: forms.h, needs.h,
// assign_layouts.h and memory_plan.h.
#include "lower/lower.h"

#include "lower/arguments.h"
#include "lower/grid.h"
#include "lower/resources.h"
#include "lower/wait_counts.h"

namespace pavo {

thread::Program lower(const tile::Kernel& kernel, const Target& target, Variant variant) {
  using namespace lowering;
  check_resources(kernel, target);
  thread::Program program{.name = kernel.name, .lanes = lanes_of(kernel, target)};
  Context context(kernel, target, variant, program);
  check_shared_memory(kernel, target, context.memory);

  declare_arguments(context);
  lower_body(context);
  for (int map = 0; map < static_cast<int>(program.launch.tensor_maps.size()); ++map) {
    add_argument(context, {LaunchArgument::Kind::TensorMap, map});
  }

  check_shared_memory(kernel, target, context.memory);  // Now with the scratch.
  for (const auto& [id, held] : context.held) {
    const tile::Value& value = kernel.value(id);
    if (value.name.empty() || value.shape.empty()) continue;
    program.layouts.push_back({id, value.name, kernel.definer(id).span.line, held.layout});
  }
  program.allocations = context.memory.allocations();
  program.launch.shared_bytes = context.memory.bytes();
  program.software_barriers = context.memory.software_barriers();
  program.body = context.builder.finish();
  if (target.has_buffers) count_newer_loads(program.body);
  return program;
}

}  // namespace pavo
