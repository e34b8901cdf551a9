// The outline of a CUDA function.
#include "emit/function.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "emit/arithmetic.h"
#include "emit/cuda/spelling.h"
#include "emit/device_code.h"
#include "target/dependent_launch.h"

namespace pavo {
namespace {

using cuda::Output;
using emit::Instructions;
using emit::mentions;

template <typename... Kinds>
bool is_any(const thread::Instruction& instruction) {
  return (std::holds_alternative<Kinds>(instruction.action) || ...);
}

/// Whether the instruction concerns only the block's own registers and barriers.
bool is_setup(const thread::Instruction& instruction) {
  using namespace thread;
  if (const auto* branch = instruction.as<If>()) {
    return std::ranges::all_of(branch->then, is_setup) &&
           std::ranges::all_of(branch->otherwise, is_setup);
  }
  return is_any<Special, Move, Map, MbarrierInit, Fence, Barrier, Ghost>(instruction);
}

bool waits_for_wgmma(const thread::Instruction& instruction) {
  const auto* wait = instruction.as<thread::WaitGroups>();
  return wait != nullptr && wait->queue == thread::Queue::Wgmma;
}

class CudaWriter : emit::FunctionWriter {
 public:
  CudaWriter(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
             const EmitOptions& options)
      : FunctionWriter(kernel, program, target, options), out_{kernel, target, writer_} {}

  std::string finish() {
    const Launch& launch = program_.launch;
    const std::string parameters = receive_arguments();
    write_body();

    // Asking for one block a processor lets each thread have all the registers there are.
    const bool owns_processor = mentions<thread::SetRegisters, thread::Wgmma>(program_.body);
    std::string code = std::string(cuda::arithmetic_prelude) + emit::integer_prelude;
    code += "struct alignas(64) TensorMap { unsigned long long opaque[16]; };\n";
    code += text("constexpr unsigned cluster_size = {};\n\n", launch.cluster);
    if (draws_work_) code += cuda::work_queue_prelude(launch.cluster);
    code += line_directive(kernel_.span);
    code += text("extern \"C\" __global__ void __launch_bounds__({}{}){} {}(\n    {}) {{\n",
                 launch.threads, owns_processor ? ", 1" : "",
                 launch.cluster > 1 ? " __cluster_dims__(cluster_size, 1, 1)" : "",
                 entry_name(program_.name), parameters);
    code += "  extern __shared__ __align__(1024) char shared_bytes[];\n";
    code += "  const unsigned shared = __cvta_generic_to_shared(shared_bytes);\n";
    return code + writer_.finish() + "}\n";
  }

 private:
  /// Every thread waits for the kernel ahead, so this kernel's end implies that one's too.
  void write_body() {
    const std::span body(program_.body);
    const auto work = std::ranges::find_if_not(body, is_setup);
    for (size_t map = 0; map < program_.launch.tensor_maps.size(); ++map) {
      cuda::Assembly assembly;
      const std::string code =
          text("prefetch.tensormap [{}];", assembly.input('l', text("&map{}", map)));
      writer_.line("if (threadIdx.x == blockDim.x - 1) " + assembly.statement(code));
    }
    write_block({body.begin(), work});
    if (starts_early(out_.target)) {
      writer_.line(
          cuda::Assembly().statement("griddepcontrol.wait; griddepcontrol.launch_dependents;"));
    }
    write_block({work, body.end()});
  }

  void write_block(Instructions block) override {
    bool overlaps = false;
    bool is_unfenced = false;
    const auto fence = [&] {
      if (std::exchange(is_unfenced, false))
        writer_.line(cuda::Assembly().statement("fence.proxy.async.global;"));
    };
    for (const thread::Instruction& instruction : block) {
      if (instruction.as<thread::Ghost>() != nullptr) continue;
      if (!is_any<thread::Store, thread::Atomic, thread::Map, thread::Move>(instruction)) fence();
      is_unfenced |= writes_what_tma_loads(instruction);
      // ptxas would lift the wait above the arithmetic that is meant to overlap the wgmma, but it
      // moves nothing across this otherwise idle instruction.
      if (overlaps && waits_for_wgmma(instruction))
        writer_.line(cuda::Assembly().statement("pmevent 0;"));
      if (const auto* map = instruction.as<thread::Map>())
        overlaps |= is_float(writer_.dtype(map->results[0]));
      if (instruction.as<thread::CommitGroup>() != nullptr || waits_for_wgmma(instruction))
        overlaps = false;
      write_instruction(instruction);
    }
    fence();
  }

  /// A barrier alone does not order such a write before the load, which takes another path.
  bool writes_what_tma_loads(const thread::Instruction& instruction) const {
    const auto* store = instruction.as<thread::Store>();
    const auto* atomic = instruction.as<thread::Atomic>();
    if (store == nullptr && atomic == nullptr) return false;
    const thread::Address& address = store != nullptr ? store->address : atomic->address;
    return address.space == tile::Space::Global &&
           std::ranges::any_of(program_.launch.tensor_maps, [&](const TensorMap& map) {
             return map.tensor == address.tensor && !map.stores;
           });
  }

  void write_simple(const thread::Instruction& instruction) override {
    std::visit(
        [&](const auto& x) {
          if constexpr (requires { cuda::write(out_, x); }) {
            cuda::write(out_, x);
          } else {
            throw InternalError("an instruction has no spelling in CUDA");
          }
        },
        instruction.action);
  }

  std::string cluster_number() const override { return "blockIdx.x / cluster_size"; }

  std::string next_work(const thread::WorkLoop& loop) override {
    const std::string number = writer_.element(loop.number);
    const auto& queue = loop.queue;
    if (!queue) return number + " += gridDim.x / cluster_size";
    draws_work_ = true;
    const std::string draws =
        queue->draws == tile::absent ? "false" : writer_.element(queue->draws);
    return text("{} = next_work<{}>(work_counter, {}, shared + {}, shared + {}, {}++, {})", number,
                queue->whole_warps, writer_.element(loop.count), queue->barriers, queue->numbers,
                writer_.temporary(DType::U8, "0"), draws);
  }

  Output out_;
  bool draws_work_ = false;
};

}  // namespace

std::string emit_cuda(const tile::Kernel& kernel, const thread::Program& program,
                      const Target& target, const EmitOptions& options) {
  return CudaWriter(kernel, program, target, options).finish();
}

}  // namespace pavo
