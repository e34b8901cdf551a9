// The outline of a HIP function.
#include "emit/function.h"

#include "base/text.h"
#include "emit/arithmetic.h"
#include "emit/hip/spelling.h"

namespace pavo {
namespace {

constexpr const char* arithmetic_prelude =
#include "emit/arithmetic.inc"
    ;
constexpr const char* hardware_prelude =
#include "emit/hardware.inc"
    ;

class HipWriter : emit::FunctionWriter {
 public:
  HipWriter(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
            const EmitOptions& options)
      : FunctionWriter(kernel, program, target, options), out_{program, writer_} {}

  std::string finish() {
    const Launch& launch = program_.launch;
    const std::string parameters = receive_arguments();
    declare_buffers();
    clear_software_barriers();
    write_block(program_.body);

    // The guard lets one file hold the launches of a program.
    std::string code = text("#ifndef DEVICE\n{}{}{}#endif\n\n", arithmetic_prelude,
                            emit::integer_prelude, hardware_prelude);
    code += line_directive(kernel_.span);
    code += text(
        "extern \"C\" __attribute__((global, amdgpu_flat_work_group_size({0}, {0}))) void {1}(\n"
        "    {2}) {{\n",
        launch.threads, entry_name(program_.name), parameters);
    if (launch.shared_bytes > 0)
      code +=
          text("  __attribute__((shared, aligned(16))) char shared[{}];\n", launch.shared_bytes);
    return code + writer_.finish() + "}\n";
  }

 private:
  void declare_buffers() {
    for (size_t tensor = 0; tensor < program_.tensor_bytes.size(); ++tensor) {
      writer_.line(text("const Buffer buffer{0} = buffer_of(tensor{0}, {1});", tensor,
                        writer_.element(program_.tensor_bytes[tensor])));
    }
  }

  void clear_software_barriers() {
    if (!program_.software_barriers) return;
    writer_.line(text("if (thread_index() < {}) store(shared + {} + 8 * thread_index(), 0u);",
                      target_.named_barriers, *program_.software_barriers));
    writer_.line("sync_block();");
  }

  void write_simple(const thread::Instruction& instruction) override {
    std::visit(
        [&](const auto& x) {
          if constexpr (requires { hip::write(out_, x); }) {
            hip::write(out_, x);
          } else {
            throw InternalError("an instruction has no spelling in HIP");
          }
        },
        instruction.action);
  }

  std::string cluster_number() const override { return "__builtin_amdgcn_workgroup_id_x()"; }

  std::string next_work(const thread::WorkLoop& loop) override {
    return text("{} += __builtin_amdgcn_grid_size_x() / {}", writer_.element(loop.number),
                program_.launch.threads);
  }

  hip::Output out_;
};

}  // namespace

std::string emit_hip(const tile::Kernel& kernel, const thread::Program& program,
                     const Target& target, const EmitOptions& options) {
  return HipWriter(kernel, program, target, options).finish();
}

}  // namespace pavo
