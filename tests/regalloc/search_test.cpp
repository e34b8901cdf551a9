#include "regalloc/search.h"

#include "regalloc/apply.h"
#include "regalloc/llvm.h"
#include "regalloc/propose.h"
#include "regalloc/recover.h"
#include "regalloc/support.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::regalloc {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Search, FillsTheDeadHalvesOfTuplesToReachTheNextStep) {
  std::string statements;
  std::string reads = "KILL %0.sub0";
  for (int pair = 0; pair < 32; ++pair)
    statements += text("%{}:vreg_64_align2 = IMPLICIT_DEF\n", pair);
  for (int pair = 0; pair < 32; ++pair) {
    statements += text("%{}:vgpr_32 = V_NOT_B32_e32 %{}.sub1, implicit $exec\n", 32 + pair, pair);
    reads += text(", %{}.sub0, %{}", pair, 32 + pair);
  }
  const Function function = mir_of(statements + reads).function;
  const Allocation allocation = search(function).value();
  EXPECT_TRUE(verify(function, allocation).empty());
  EXPECT_EQ(registers_used(function.machine, allocation)[Bank::Vector], 64);
}

TEST(Search, CountsAReservedRegisterAtTheTopAsOne) {
  const Function function = mir_of("$vgpr127 = IMPLICIT_DEF\n%0:vreg_64 = IMPLICIT_DEF",
                                   "machineFunctionInfo:\n  wwmReservedRegs: [ '$vgpr127' ]\n")
                                .function;
  EXPECT_EQ(registers_used(function.machine, search(function).value())[Bank::Vector], 3);
}

TEST(Search, SaysWhyThereIsNone) {
  std::string statements;
  for (int tuple = 0; tuple < 5; ++tuple)
    statements += text("%{}:vreg_1024 = IMPLICIT_DEF\n", tuple);
  const Function function = mir_of(statements + "KILL %0, %1, %2, %3, %4").function;
  const Outcome outcome = allocate(function, searcher(function), 3);
  EXPECT_FALSE(outcome.allocation);
  EXPECT_THAT(outcome.failure, HasSubstr("160 of 128 vector registers"));
}

TEST(Search, KeepsToWhatSetmaxnregLeaves) {
  const auto with = [](int left) {
    return ptx_of(text(R"(
      mov.b32 %r1, 1; mov.b32 %r2, 2; mov.b32 %r3, 3;
      st.b32 [x], %r1;
      setmaxnreg.dec.sync.aligned.u32 {};
      st.b32 [%r2], %r3;)",
                       left));
  };
  const Function enough = with(2);
  EXPECT_EQ(print(enough, search(enough).value(), Naming::Normal), "a=v2 b=v0 c=v1");
  const Function too_few = with(1);
  EXPECT_THAT(allocate(too_few, searcher(too_few), 1).failure, HasSubstr("leaves some only 1"));
}

TEST(Propose, FeedsEachErrorBack) {
  const Function function =
      mir_of("%3:vgpr_32 = IMPLICIT_DEF\n%4:vgpr_32 = IMPLICIT_DEF\nKILL %3, %4").function;
  const std::vector<std::string> answers = {"c=v0", "a=v0 b=v0", "a=v0 b=v1"};
  std::vector<std::string> complaints;
  const Proposer scripted = [&](const std::string& complaint) {
    complaints.push_back(complaint);
    return Proposal{answers[complaints.size() - 1]};
  };
  EXPECT_FALSE(allocate(function, scripted, 2).allocation);
  complaints.clear();
  const Outcome outcome = allocate(function, scripted, 5);
  EXPECT_EQ(print(function, outcome.allocation.value(), Naming::Normal), answers[2]);
  EXPECT_EQ(outcome.attempts, 3);
  EXPECT_THAT(complaints, testing::ElementsAre("", "there is no value `c`",
                                               "writing `b` overwrites `a` in v0, at `empty b`"));
}

TEST(Apply, DropsOnlyTheCopiesThatChangeNothing) {
  const MachineKernel kernel = mir_of(R"(
    undef %0.sub0:vreg_64_align2 = COPY killed $vgpr0
  bb.1:
    %1:vreg_64_align2 = COPY %0
    KILL killed %1, killed $vgpr0
    undef %2.sub0:vreg_64_align2 = COPY %1.sub0
    KILL %2.sub1)");
  const std::string applied =
      apply_allocation(kernel, read_allocation(kernel.function, file("%0=v0 %1=v0 %2=v2")));
  EXPECT_THAT(applied, Not(HasSubstr("COPY $vgpr0")));
  EXPECT_THAT(applied, HasSubstr("bb.1:\n    liveins: $vgpr0\n"));
  EXPECT_THAT(applied, HasSubstr("renamable $vgpr0_vgpr1 = COPY renamable $vgpr0_vgpr1\n"));
  EXPECT_THAT(applied, HasSubstr("KILL renamable $vgpr0_vgpr1, $vgpr0\n"));
  EXPECT_THAT(applied, HasSubstr("KILL undef renamable $vgpr3\n"));
}

TEST(Recover, FindsValuesThatOnlyCopiesName) {
  const MachineKernel before = mir_of(R"(
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:av_32 = COPY %0
    %2:av_32 = COPY %1
    S_NOP 0
    %3:vgpr_32 = COPY %2
    KILL %3)");
  const auto recovered = [&](std::string_view last) {
    const MachineKernel after = mir_of(text(R"(
      $vgpr4 = V_MOV_B32_e32 1, implicit $exec
      $agpr2 = COPY $vgpr4
      S_NOP 0
      $vgpr5 = COPY {}
      KILL $vgpr5)",
                                            last));
    return print(before.function, recover_allocation(before, after.document), Naming::Normal);
  };
  EXPECT_THAT(recovered("$agpr2"), testing::MatchesRegex("a=v4 b=(v4|a2) c=a2 d=v5"));
  EXPECT_THAT(refusal([&] { recovered("$agpr3"); }), HasSubstr("cannot work out"));
}

TEST(Assemble, KeepsWhicheverIsBetterAndAlwaysGivesAssembly) {
  std::optional<runtime::AmdTools> tools;
  try {
    tools = runtime::AmdTools::find();
  } catch (const runtime::DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const auto sample = [](const char* name) {
    return runtime::read_file(text("{}/tests/regalloc/kernels/{}.hip", PAVO_SOURCE_DIR, name));
  };
  const std::string source = "#define DEPTH 2\n#define KEYS 8\n#define THREADS 512\n" +
                             sample("prelude") + sample("attend") + R"(
      KERNEL(64) plain(int* x) { x[thread()] = 1; }
      KERNEL(64) odd() { asm volatile("s_nop 7" ::: "exec"); })";
  const Comparison result = assemble_with_search(*tools, tools->llvm_ir(source, amd_architecture));
  ASSERT_EQ(result.kernels.size(), 3);
  for (const Comparison::Kernel& kernel : result.kernels) {
    const int ours = kernel.ours ? kernel.ours->occupancy : 0;
    EXPECT_EQ(kernel.ours.has_value(), kernel.name != "odd") << kernel.remark;
    EXPECT_EQ(kernel.keeps_ours, ours > kernel.llvm.occupancy);
    EXPECT_EQ(runtime::amd_resources(result.assembly, kernel.name).occupancy,
              std::max(ours, kernel.llvm.occupancy));
  }
  EXPECT_THAT(describe(result),
              HasSubstr("odd: LLVM's is kept: cannot tell which lanes are active"));
  EXPECT_THAT(result.assembly, HasSubstr("s_nop 7"));
  EXPECT_THAT(tools->code_object(result.assembly, amd_architecture),
              testing::StartsWith("\177ELF"));
}

}  // namespace
}  // namespace pavo::regalloc
