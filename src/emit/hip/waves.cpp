// What the lanes of a wave do together, and how waves wait for each other.
#include "base/text.h"
#include "emit/hip/spelling.h"
#include "target/matrix.h"

namespace pavo::hip {
namespace {

constexpr int wave_size = 64;

/// As `llvm.amdgcn.sched.group.barrier` numbers the kinds of instruction.
int mask_of(thread::Hint::Kind kind) {
  using enum thread::Hint::Kind;
  switch (kind) {
    case Arithmetic: return 0x2;
    case Mma: return 0x8;
    case GlobalLoad: return 0x20;
    case GlobalStore: return 0x40;
    case SharedLoad: return 0x100;
    case SharedStore: return 0x200;
    default: throw InternalError("this hint is no group");
  }
}

/// The type in which the builtin takes a lane's 8 bytes of a factor.
const char* operand_type(DType factor) {
  return factor == DType::BF16  ? "Vector<short, 4>"
         : factor == DType::F16 ? "Vector<_Float16, 4>"
                                : "long";
}

}  // namespace

void write(Output& out, const thread::Special& special) {
  out.writer.set_elements({&special.result, 1}, [&](size_t) -> std::string {
    switch (special.kind) {
      case thread::Special::Kind::ThreadIndex: return "thread_index()";
      case thread::Special::Kind::WarpIndex:
        return out.program.lanes == wave_size
                   ? "__builtin_amdgcn_readfirstlane(thread_index() / 64)"
                   : "thread_index() / 32";
      case thread::Special::Kind::SharedBase: return "0";
      default: throw InternalError("AMD has no such special register");
    }
  });
}

void write(Output& out, const thread::Shuffle& shuffle) {
  out.writer.set_elements(shuffle.results, [&](size_t i) {
    return text("shuffle({}, {})", out.writer.element(shuffle.sources[i]), shuffle.mask);
  });
}

// The right factor goes first: `target/matrix.cpp` says why.
void write(Output& out, const thread::Mma& mma) {
  emit::Writer& writer = out.writer;
  const MatrixInstruction& instruction = matrix_instructions()[mma.instruction];
  const auto factor = [&](const thread::Regs& regs) {
    return text("__builtin_bit_cast({}, Vector<unsigned, 2>{{{}}})",
                operand_type(instruction.factor), join(writer.words(regs)));
  };
  writer.braces("", [&] {
    const std::string first = factor(mma.right);
    const std::string second = factor(mma.left);
    writer.line(
        text("const auto sums = __builtin_amdgcn_mfma_f32_{}x{}x{}{}({}, {}, Vector<float, "
             "4>{{{}}}, 0, 0, 0);",
             instruction.m, instruction.n, instruction.k, instruction.types, first, second,
             join(writer.words(mma.accumulator))));
    writer.set_elements(mma.results, [](size_t i) { return text("sums[{}]", i); });
  });
}

void write(Output& out, const thread::Hint& hint) {
  using Kind = thread::Hint::Kind;
  out.writer.line(hint.kind == Kind::Priority ? text("__builtin_amdgcn_s_setprio({});", hint.count)
                  : hint.kind == Kind::Barrier
                      ? "__builtin_amdgcn_sched_barrier(0);"
                      : text("__builtin_amdgcn_sched_group_barrier({:#x}, {}, 0);",
                             mask_of(hint.kind), hint.count));
}

void write(Output& out, const thread::WaitGroups& wait) {
  out.writer.line(text("wait_for_loads<{}>();", wait.newer_loads));
}

void write(Output& out, const thread::Barrier& barrier) {
  if (barrier.scope == thread::Barrier::Scope::Warp || barrier.threads <= wave_size)
    return out.writer.line("sync_wave();");
  if (barrier.threads == out.program.launch.threads) return out.writer.line("sync_block();");
  out.writer.line(text("sync_waves(shared + {} + 8 * {}, {});",
                       out.program.software_barriers.value(), out.writer.element(barrier.id),
                       barrier.threads / wave_size));
}

void write(Output& out, const thread::MbarrierInit& init) {
  out.writer.line(
      text("store({}, Words<unsigned, 2>{{0, {}}});", out.pointer(init.barrier), init.count));
}

void write(Output& out, const thread::MbarrierArrive& arrive) {
  if (arrive.for_copies) return out.writer.line("wait_for_loads<0>();");
  out.writer.line(text("arrive({0}, load<unsigned>({0} + 4));", out.pointer(arrive.barrier)));
}

void write(Output& out, const thread::MbarrierWait& wait) {
  out.writer.line(
      text("wait({}, {});", out.pointer(wait.barrier), out.writer.element(wait.parity)));
}

}  // namespace pavo::hip
