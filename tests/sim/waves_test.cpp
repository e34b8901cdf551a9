// The MFMA kernels, as lowered for gfx942, and what becomes of a lowering with a wrong lane map.
#include <gmock/gmock.h>

#include <algorithm>

#include "base/text.h"
#include "front/front.h"
#include "lower/lower.h"
#include "sim/damage.h"
#include "sim/support.h"

namespace pavo::sim::testing {
namespace {

using ::testing::AnyOf;
using ::testing::HasSubstr;

/// The aligned variant, which has the direct loads. Each product consumes the next of `fields`,
/// and each reduction or merge of floats the last.
Compiled example(const std::string& name, const front::Constants& constants,
                 const std::vector<std::string>& fields) {
  const auto module = front::Module::from_file(PAVO_SOURCE_DIR "/examples/amd/" + name + ".py");
  Compiled compiled{module.build(module.kernel_names().at(0), constants)};
  compiled.program = lower(compiled.kernel, target_named("gfx942"), Variant::Aligned);
  const std::vector<std::string>& all = compiled.kernel.contract.fields;
  auto next = fields.begin();
  for (tile::OpId id = 0; id < std::ssize(compiled.kernel.ops); ++id) {
    const tile::Op& op = compiled.kernel.op(id);
    const auto* map = op.as<tile::Map>();
    const bool merges = op.as<tile::Reduce>() != nullptr ||
                        (map != nullptr && is_float(compiled.kernel.value(op.results[0]).dtype) &&
                         (map->function == Function::Add || map->function == Function::Max));
    if (op.as<tile::Mma>() == nullptr && !merges) continue;
    const std::string& field = merges ? fields.back() : *next++;
    compiled.consumed[id] = {static_cast<FieldId>(std::ranges::find(all, field) - all.begin())};
  }
  return compiled;
}

Compiled gemm(DType dtype) {
  return example("gemm", {{"F", front::dtype_value(dtype)}, {"BM", 64}, {"BN", 64}}, {"k"});
}

const Witness gemm_shape{.shape = {{"M", 64}, {"N", 64}, {"K", 144}}};

/// Puts `extra`, given an instruction's operand and a copy, before or after each MFMA.
void reroute(Program& program, Block& block, Regs Mma::* operand,
             const std::function<Action(const Regs&, const Regs&)>& extra) {
  for (size_t i = 0; i < block.size(); ++i) {
    std::visit(
        [&](auto& action) {
          if constexpr (requires { action.body; }) reroute(program, action.body, operand, extra);
        },
        block[i].action);
    auto* mma = std::get_if<Mma>(&block[i].action);
    if (mma == nullptr) continue;
    const Regs original = mma->*operand;
    for (Reg& reg : mma->*operand) {
      program.registers.push_back(program.registers[reg]);
      reg = static_cast<Reg>(program.registers.size()) - 1;
    }
    const bool is_result = operand == &Mma::results;
    const Instruction added{
        is_result ? extra(original, mma->results) : extra(mma->*operand, original),
        block[i].origin};
    block.insert(block.begin() + static_cast<ptrdiff_t>(is_result ? i + 1 : i), added);
    ++i;
  }
}

TEST(Waves, AttentionIsCleanWithDirectLoads) {
  const Witness shape{.shape = {{"B", 1}, {"SQ", 70}, {"SK", 90}, {"H", 1}, {"G", 1}}};
  EXPECT_EQ(outcome(check(example("attention", {{"BM", 64}}, {"c", "key"}), shape)), "clean");
}

// Each bit of the lane's number and of the register's, flipped in each operand.
TEST(Waves, EveryWrongLaneMapIsCaught) {
  for (const DType dtype : {DType::BF16, DType::F8E4M3Fnuz}) {
    const Compiled sound = gemm(dtype);
    ASSERT_EQ(outcome(check(sound, gemm_shape)), "clean");
    for (Regs Mma::* operand : {&Mma::left, &Mma::right, &Mma::results}) {
      const auto expect_caught = [&](const std::string& mutant, const auto& extra) {
        Compiled broken = sound;
        reroute(broken.program, broken.program.body, operand, extra);
        EXPECT_THAT(outcome(check(broken, gemm_shape)),
                    AnyOf(HasSubstr("[tag-mismatch]"), HasSubstr("[coverage]")))
            << name(dtype) << ", " << mutant;
      };
      for (int bit = 1; bit < 64; bit *= 2) {
        expect_caught(text("lane ^ {}", bit), [&](const Regs& to, const Regs& from) -> Action {
          return Shuffle{to, from, bit};
        });
      }
      const size_t count = is_fp8(dtype) && operand != &Mma::results ? 8 : 4;
      for (size_t bit = 1; bit < count; bit *= 2) {
        expect_caught(text("register ^ {}", bit), [&](const Regs& to, const Regs& from) -> Action {
          Move move{to};
          for (size_t i = 0; i < from.size(); ++i) move.sources.push_back(from[i ^ bit]);
          return move;
        });
      }
    }
  }
}

TEST(Waves, FaultsInDirectLoadsAreCaught) {
  const Compiled sound = gemm(DType::BF16);
  const auto damaged = [&](const Damage& damage) {
    Compiled broken = sound;
    damage(broken.program);
    return outcome(check(broken, gemm_shape));
  };
  EXPECT_THAT(damaged(change<WaitGroups>([](WaitGroups& wait) { ++wait.newer_loads; })),
              HasSubstr("leaves 17 loads in flight, but only 16 are newer"));
  EXPECT_THAT(damaged(change<CopyAsync>([](CopyAsync& copy) { copy.direct = false; })),
              HasSubstr("writes xs[0, 0, 0] while the asynchronous copy"));
}

}  // namespace
}  // namespace pavo::sim::testing
