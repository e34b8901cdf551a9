#include "regalloc/normal_text.h"
#include "regalloc/support.h"
#include "runtime/amd_tools.h"

namespace pavo::regalloc {
namespace {

using testing::HasSubstr;

TEST(Reading, BothLanguagesComeToOneForm) {
  const Function amd = mir_of(R"(
    %40:vreg_64_align2 = S_THING $sgpr0, implicit $exec
    $sgpr0 = S_MOV_B32 0
  bb.1:
    %7:vgpr_32 = GLOBAL_LOAD_DWORD %40, 0, 0, implicit $exec :: (load (s32), addrspace 1)
    %9:vgpr_32 = nsw V_ADD_U32_e32 1, %7(s32), implicit $exec
    GLOBAL_STORE_DWORD %40, %9, 0, 0, implicit $exec
    S_CBRANCH_SCC1 %bb.1, implicit $scc
  bb.2:)")
                           .function;
  const Function nvidia = ptx_of(R"(
    mapa.u64 %d4, x, %tid.x;  // A comment; %r0
  again:
    ld.global.L1::no_allocate.b32 %r7, [%d4+8];
    { .reg .b32 t; add.s32 t, %r7, 1; st.global.b32 [%d4], t; }
    @%p1 bra again;)");
  const std::string shared = "op a:2\n1:\nload b a\nadd c b\nstore = a c\n";
  EXPECT_EQ(normal_text(amd), "gfx942 below v128\n" + shared + "go 1 on\nend\n");
  EXPECT_EQ(normal_text(nvidia),
            "sm_90a below v255 below p7\n" + shared + "if = d:p\ngo on 1\nend\n");
}

TEST(Reading, MachineIrThatIsNotUnderstoodIsRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"%0:sreg_32 = S_MOV_B32 0", "only vector registers may still be virtual"},
      {"%0 = V_MOV_B32_e32 0", "`%0` has no register class"},
      {"%0:vgpr_32 = COPY %0:agpr_32", "of class agpr_32 here"},
      {"%0:vgpr_32 = PHI", "a stage before register allocation"},
      {"KILL %0:vgpr_32", "`%0` is read, and never written"},
      {"%0.sub2:vreg_64 = IMPLICIT_DEF", "has no part `sub2`"},
      {"%0.lo16:vgpr_32 = IMPLICIT_DEF", "has no part `lo16`"},
      {"$vgpr0 = SI_INDIRECT_DST_V1 $vgpr1", "a stage before register allocation"},
      {"KILL $vgpr0_vgpr2", "not a run of 32-bit registers"},
      {"KILL sometimes $vgpr0", "cannot read the operand"},
      {"KILL $vgpr0 $vgpr1", "cannot read the operand"},
      {"KILL 1 $vgpr1", "cannot read the operand"},
      {"KILL $vgpr0,", "an operand is missing"},
      {"KILL $vgpr0(tied-def 4)", "tied operands do not match"},
      {"%0:vgpr_32 = ", "no opcode"},
      {"$sgpr0 = SI_CALL @f, csr_amdgpu", "inline the function"},
      {"S_BRANCH %bb.7", "there is no block `%bb.7`"},
      {"S_CBRANCH_SCC1 %bb.0\nS_NOP 0", "only a branch may follow a branch"},
      {"bb.0:", "there is already a block 0"},
      {"BUNDLE {\nS_NOP 0\n}", "only copies may be bundled"},
      {"$exec = S_NOT_B64 $exec", "which lanes are active"},
      {"$exec = S_OR_B64 $exec, -1", "which lanes are active"},
      {"$exec = S_MOV_B64 $sgpr0_sgpr1", "which lanes are active"},
      {"$sgpr0_sgpr1 = ENTER_STRICT_WWM -1, implicit-def $exec", "which lanes are active"},
      {"$exec = S_MOV_B64_term $vcc\nS_CBRANCH_EXECZ %bb.2\nbb.1:\nS_BRANCH %bb.3\n"
       "bb.2:\n$exec = S_OR_B64 $exec, $vcc\nbb.3:",
       "which lanes are active"},
  };
  for (const auto& each : cases)
    EXPECT_THAT(refusal([&] { mir_of(each.first); }), HasSubstr(each.second)) << each.first;
  EXPECT_THAT(refusal([] { read_mir(file("hello")); }), HasSubstr("-stop-before=greedy,1"));
  EXPECT_THAT(refusal([] { read_mir(file("---\nname: k\nbody: |\n  bb.0:\n")); }),
              HasSubstr("cut short"));
}

TEST(Reading, PtxThatIsNotUnderstoodIsRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {"call.uni f;", "cannot tell what `call.uni` reads and writes"},
      {"mov.b32 %r9, 0;", "`%r9` is not declared"},
      {"mov.b32 typo, 0;", "not one of the kernel's registers"},
      {".reg .b64 %r<2>;", "declared twice"},
      {"mov.b32 %r1, %r2.x;", "cannot read the operand"},
      {"mov.b32 %r1, 0\nmov.b32 %r2, 0;", "lacks a `,` or its `;`"},
      {".reg .v4 .f32 v;", "are not supported"},
      {"{ inner: } bra inner;", "there is no label `inner`"},
      {"{", "cut short"},
  };
  for (const auto& each : cases)
    EXPECT_THAT(refusal([&] { ptx_of(each.first); }), HasSubstr(each.second)) << each.first;
}

TEST(Reading, LimitsFollowTheKernelsAttributes) {
  const auto limits = [](std::string_view attributes, std::string_view type) {
    return read_mir(file(text("--- |\n  define void @k() #1 {{}}\n  attributes #1 = {{ {} }}\n...\n"
                              "---\nname: k\nbody: |\n  bb.0:\n    %0:{} = IMPLICIT_DEF\n...",
                              attributes, type)))
        .function.machine.limits.items;
  };
  const std::string small = R"("amdgpu-flat-work-group-size"="1,256")";
  EXPECT_EQ(limits(small, "vgpr_32"), (std::array{256, 256, 0}));
  EXPECT_EQ(limits(small + R"( "amdgpu-waves-per-eu"="3")", "vgpr_32"), (std::array{168, 0, 0}));
  EXPECT_EQ(limits(small + R"( "amdgpu-waves-per-eu"="3")", "agpr_32"), (std::array{84, 84, 0}));
  EXPECT_THAT(refusal([&] { limits(R"("target-cpu"="gfx1100")", "vgpr_32"); }),
              HasSubstr("gfx1100"));
  EXPECT_EQ(ptx_of("", ".maxntid 384, 1, 1").machine.limits[Bank::Vector], 168);
  EXPECT_EQ(ptx_of("", ".maxntid 0x100 .minnctapersm 4").machine.limits[Bank::Vector], 64);
  EXPECT_EQ(ptx_of("setmaxnreg.inc 240;", ".maxntid 384").machine.limits[Bank::Vector], 240);
}

TEST(Reading, ADeclaredEntryIsNoKernel) {
  EXPECT_EQ(read_ptx(file(R"(.extern .entry other(); .entry k() .pragma "nounroll"; {})")).name,
            "k");
}

TEST(Reading, TheNormalFormShowsWhereTheLimitChanges) {
  EXPECT_EQ(normal_text(ptx_of("setmaxnreg.inc 240; mov.b32 %r1, 0;", ".maxntid 384")),
            "sm_90a below v240 below p7\nbelow v168\nbelow v240\nset a\nend\n");
}

TEST(Reading, AnAllocationNamesEachValueOnce) {
  const Function function = mir_of("%5:vgpr_32 = COPY $vgpr0").function;
  EXPECT_EQ(print(function, read_allocation(function, file("a=v3")), Naming::Source),
            "allocation 1\n%5=v3\n");
  const std::pair<const char*, const char*> cases[] = {
      {"allocation 2\n%5=v0", "version `2`"},
      {"%5=v0 a=v1", "twice"},
      {"%6=v0", "no value `%6`"},
      {"$vgpr0=v1", "no value `$vgpr0`"},
      {"%5=v-1", "not a register"},
      {"%5 v0", "not VALUE=REGISTER"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT(refusal([&] { read_allocation(function, file(each.first)); }),
                HasSubstr(each.second));
  }
}

TEST(Reading, ResourcesComeFromTheNamedKernel) {
  const auto kernel = [](std::string_view name, int vector) {
    return text(
        ".amdhsa_kernel {}\n; Kernel info:\n; NumSgprs: 1\n; NumVgprs: {}\n; NumAgprs: 3\n"
        "; TotalNumVgprs: 4\n; ScratchSize: 5\n; LDSByteSize: 6 bytes\n; Occupancy: 7\n",
        name, vector);
  };
  const std::string assembly = kernel("first", 20) + kernel("fir", 2);
  const runtime::AmdResources taken = runtime::amd_resources(assembly, "fir");
  EXPECT_EQ((std::array{taken.scalar_registers, taken.vector_registers, taken.accumulator_registers,
                        taken.total_vector_registers, taken.scratch_bytes, taken.lds_bytes,
                        taken.occupancy}),
            (std::array{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_THAT(refusal([&] { runtime::amd_resources(assembly, "f"); }), HasSubstr("no kernel `f`"));
}

}  // namespace
}  // namespace pavo::regalloc
