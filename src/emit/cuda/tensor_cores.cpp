// mma.sync and wgmma.
#include "base/text.h"
#include "emit/cuda/spelling.h"
#include "target/matrix.h"

namespace pavo::cuda {
namespace {

std::string outputs(Output& out, Assembly& assembly, const Regs& regs, bool also_read) {
  return "{" +
         join(regs, ", ",
              [&](Reg reg) { return assembly.output('f', out.writer.element(reg), also_read); }) +
         "}";
}

std::string inputs(Output& out, Assembly& assembly, const Regs& regs) {
  const char type = constraint(out.writer.dtype(regs[0]));
  return "{" +
         join(out.writer.words(regs), ", ",
              [&](const std::string& word) { return assembly.input(type, word); }) +
         "}";
}

}  // namespace

void write(Output& out, const thread::Mma& mma) {
  const MatrixInstruction& instruction = matrix_instructions()[mma.instruction];
  Assembly assembly;
  std::string operands = outputs(out, assembly, mma.results, false);
  for (const Regs* regs : {&mma.left, &mma.right, &mma.accumulator})
    operands += ", " + inputs(out, assembly, *regs);
  out.writer.line(
      assembly.register_statement(text("mma.sync.aligned.m{}n{}k{}.{} {};", instruction.m,
                                       instruction.n, instruction.k, instruction.types, operands)));
}

// The instruction accumulates in place. The copy into its results costs nothing, since the device
// compiler sees it only as a new name.
void write(Output& out, const thread::Wgmma& wgmma) {
  const MatrixInstruction& instruction = matrix_instructions()[wgmma.instruction];
  const bool accumulates = !wgmma.accumulator.empty();
  if (accumulates) out.writer.move(wgmma.results, wgmma.accumulator);
  Assembly assembly;
  std::string operands = outputs(out, assembly, wgmma.results, accumulates) + ", ";
  operands += wgmma.left.empty() ? assembly.input('l', out.writer.element(wgmma.left_descriptor))
                                 : inputs(out, assembly, wgmma.left);
  operands +=
      text(", {}, {}, 1, 1", assembly.input('l', out.writer.element(wgmma.right_descriptor)),
           accumulates ? 1 : 0);
  if (instruction.transposes) {
    if (wgmma.left.empty()) operands += wgmma.left_transposed ? ", 1" : ", 0";
    operands += wgmma.right_transposed ? ", 1" : ", 0";
  }
  out.writer.line(assembly.register_statement(text("wgmma.mma_async.sync.aligned.m{}n{}k{}.{} {};",
                                                   instruction.m, 2 * wgmma.results.size(),
                                                   instruction.k, instruction.types, operands)));
}

void write(Output& out, const thread::Pin& pin) {
  const auto variables = out.writer.variables(pin.registers);
  if (variables.empty()) return;
  Assembly assembly;
  for (const auto& [variable, dtype] : variables)
    assembly.output(constraint(dtype), variable, true);
  out.writer.line(assembly.register_statement(""));
  if (!pin.uses) return;
  // No launch has a second axis.
  out.writer.braces("if (gridDim.y > 1)", [&] {
    for (const auto& [variable, dtype] : variables) {
      Assembly use;
      const std::string address = use.input('r', "shared");
      out.writer.line(use.register_statement(text("st.volatile.shared.b32 [{}], {};", address,
                                                  use.input(constraint(dtype), variable))));
    }
  });
}

}  // namespace pavo::cuda
