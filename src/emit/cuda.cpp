// The function's outline: its signature and its control flow.
#include "emit/cuda.h"

#include <algorithm>
#include <cctype>
#include <span>

#include "base/overloaded.h"
#include "base/text.h"
#include "emit/spelling.h"
#include "target/dependent_launch.h"

namespace pavo {
namespace {

using cuda::Output;
using Instructions = std::span<const thread::Instruction>;

template <typename... Kinds>
bool mentions(Instructions block) {
  return std::any_of(block.begin(), block.end(), [](const thread::Instruction& instruction) {
    if (const auto* branch = instruction.as<thread::If>()) {
      return mentions<Kinds...>(branch->then) || mentions<Kinds...>(branch->otherwise);
    }
    if (const auto* loop = instruction.as<thread::Loop>()) return mentions<Kinds...>(loop->body);
    if (const auto* loop = instruction.as<thread::WorkLoop>())
      return mentions<Kinds...>(loop->body);
    return (std::holds_alternative<Kinds>(instruction.action) || ...);
  });
}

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

std::string line_directive(const Span& span) {
  std::string path = span.file ? span.file->path : "";
  std::replace_if(
      path.begin(), path.end(), [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; },
      '_');
  return span.line > 0 ? text("#line {} \"{}\"\n", span.line, path) : "";
}

class FunctionWriter {
 public:
  FunctionWriter(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
                 const CudaOptions& options)
      : program_(program), options_(options), out_{kernel, target, cuda::Writer(program)} {}

  std::string finish() {
    const Launch& launch = program_.launch;
    std::vector<std::string> parameters;
    for (size_t i = 0; i < launch.arguments.size(); ++i) parameters.push_back(receive(i));
    write_body();

    // Asking for one block a processor lets each thread have all the registers there are.
    const bool owns_processor = mentions<thread::SetRegisters, thread::Wgmma>(program_.body);
    std::string code = cuda::arithmetic_prelude;
    code += "struct alignas(64) TensorMap { unsigned long long opaque[16]; };\n";
    code += text("constexpr unsigned cluster_size = {};\n\n", launch.cluster);
    if (draws_work_) code += cuda::work_queue_prelude(launch.cluster);
    if (options_.line_info) code += line_directive(out_.kernel.span);
    code += text("extern \"C\" __global__ void __launch_bounds__({}{}){} {}(\n    {}) {{\n",
                 launch.threads, owns_processor ? ", 1" : "",
                 launch.cluster > 1 ? " __cluster_dims__(cluster_size, 1, 1)" : "",
                 cuda_entry_name(program_.name), join(parameters, ",\n    "));
    code += "  extern __shared__ __align__(1024) char shared_bytes[];\n";
    code += "  const unsigned shared = __cvta_generic_to_shared(shared_bytes);\n";
    return code + out_.writer.finish() + "}\n";
  }

 private:
  /// Returns the parameter's declaration.
  std::string receive(size_t i) {
    const LaunchArgument& argument = program_.launch.arguments[i];
    if (argument.kind == LaunchArgument::Kind::Tensor)
      return text("char* tensor{}", argument.index);
    if (argument.kind == LaunchArgument::Kind::WorkCounter)
      return "unsigned long long* work_counter";
    if (argument.kind == LaunchArgument::Kind::TensorMap) {
      return text("const __grid_constant__ TensorMap map{}", argument.index);
    }
    const thread::Reg reg = program_.arguments[i];
    out_.writer.set_elements({&reg, 1}, [&](size_t) { return text("argument{}", i); });
    const DType dtype = out_.writer.dtype(reg);
    const int bytes = size_in_bytes(dtype);
    return text("{} argument{}",
                bytes == 1   ? "unsigned char"
                : bytes == 2 ? "unsigned short"
                             : cuda::type_name(dtype),
                i);
  }

  /// Every thread waits for the kernel ahead, so this kernel's end implies that one's too.
  void write_body() {
    const std::span body(program_.body);
    const auto work = std::ranges::find_if_not(body, is_setup);
    for (size_t map = 0; map < program_.launch.tensor_maps.size(); ++map) {
      cuda::Assembly assembly;
      const std::string code =
          text("prefetch.tensormap [{}];", assembly.input('l', text("&map{}", map)));
      out_.writer.line("if (threadIdx.x == blockDim.x - 1) " + assembly.statement(code));
    }
    write_block({body.begin(), work});
    if (starts_early(out_.target)) {
      out_.writer.line(
          cuda::Assembly().statement("griddepcontrol.wait; griddepcontrol.launch_dependents;"));
    }
    write_block({work, body.end()});
  }

  void write_block(Instructions block) {
    bool overlaps = false;
    for (const thread::Instruction& instruction : block) {
      if (instruction.as<thread::Ghost>() != nullptr) continue;
      // ptxas would lift the wait above the arithmetic that is meant to overlap the wgmma, but it
      // moves nothing across this otherwise idle instruction.
      if (overlaps && waits_for_wgmma(instruction))
        out_.writer.line(cuda::Assembly().statement("pmevent 0;"));
      if (const auto* map = instruction.as<thread::Map>())
        overlaps |= is_float(out_.writer.dtype(map->results[0]));
      if (instruction.as<thread::CommitGroup>() != nullptr || waits_for_wgmma(instruction))
        overlaps = false;
      if (options_.line_info) {
        const bool known = instruction.origin != tile::absent;
        out_.writer.set_directive(
            line_directive(known ? out_.kernel.op(instruction.origin).span : out_.kernel.span));
      }
      std::visit(Overloaded{
                     [&](const thread::If& x) { write_if(x); },
                     [&](const thread::Loop& x) { write_loop(x); },
                     [&](const thread::WorkLoop& x) { write_work_loop(x); },
                     [&](const auto& x) {
                       if constexpr (requires { cuda::write(out_, x); }) {
                         cuda::write(out_, x);
                       } else {
                         throw InternalError("a ghost instruction is outside a Ghost block");
                       }
                     },
                 },
                 instruction.action);
    }
  }

  void nest(const std::string& head, const thread::Block& block) {
    out_.writer.braces(head, [&] { write_block(block); });
  }

  void write_if(const thread::If& branch) {
    nest(text("if ({})", out_.writer.element(branch.condition)), branch.then);
    const auto is_real = [](const thread::Instruction& x) {
      return x.as<thread::Ghost>() == nullptr;
    };
    if (std::any_of(branch.otherwise.begin(), branch.otherwise.end(), is_real))
      nest("else", branch.otherwise);
  }

  void write_loop(const thread::Loop& loop) {
    cuda::Writer& writer = out_.writer;
    // The body of a pipelined loop is large already, and unrolling it only costs registers.
    if (mentions<thread::Mma, thread::Wgmma, thread::MbarrierWait, thread::Barrier>(loop.body)) {
      writer.line("#pragma unroll 1");
    }
    std::vector<std::string> x;
    for (const thread::Reg reg : {loop.counter, loop.start, loop.stop, loop.step})
      x.push_back(writer.element(reg));
    nest(text("for ({0} = {1}; {0} {2} {3}; {0} += {4})", x[0], x[1], loop.descending ? '>' : '<',
              x[2], x[3]),
         loop.body);
  }

  void write_work_loop(const thread::WorkLoop& loop) {
    cuda::Writer& writer = out_.writer;
    const std::string number = writer.element(loop.number);
    std::string first = "blockIdx.x / cluster_size";
    if (loop.first != tile::absent) first += " + " + writer.element(loop.first);
    if (!program_.launch.persistent) {
      writer.line(text("{} = {};", number, first));
      write_block(loop.body);
      return;
    }
    std::string advance = number + " += gridDim.x / cluster_size";
    if (const auto& queue = loop.queue) {
      draws_work_ = true;
      const std::string draws =
          queue->draws == tile::absent ? "false" : writer.element(queue->draws);
      advance = text("{} = next_work<{}>(work_counter, {}, shared + {}, shared + {}, {}++, {})",
                     number, queue->whole_warps, writer.element(loop.count), queue->barriers,
                     queue->numbers, writer.temporary(DType::U8, "0"), draws);
    }
    writer.line("#pragma unroll 1");
    nest(
        text("for ({0} = {1}; {0} < {2}; {3})", number, first, writer.element(loop.count), advance),
        loop.body);
  }

  const thread::Program& program_;
  const CudaOptions& options_;
  Output out_;
  bool draws_work_ = false;
};

}  // namespace

std::string cuda_entry_name(const std::string& kernel_name) {
  std::string entry = "pavo_";
  for (const unsigned char byte : kernel_name) {
    const bool plain = byte < 0x80 && (std::isalnum(byte) != 0 || byte == '_');
    entry +=
        plain ? std::string(1, static_cast<char>(byte)) : text("_{:02x}", static_cast<int>(byte));
  }
  return entry;
}

std::string emit_cuda(const tile::Kernel& kernel, const thread::Program& program,
                      const Target& target, const CudaOptions& options) {
  return FunctionWriter(kernel, program, target, options).finish();
}

}  // namespace pavo
