#include "regalloc/support.h"

namespace pavo::regalloc {
namespace {

TEST(Verify, ARegisterIsFreeAfterItsLastRead) {
  const Function function = mir_of(R"(
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    %2:vgpr_32 = V_ADD_U32_e32 %0, %1, implicit $exec
    dead %3:vgpr_32 = V_MOV_B32_e32 3, implicit $exec
    KILL %2)")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v0 %3=v1"), "verified");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v0 %2=v0 %3=v1"), "overlap %1 %0 v0 line 6");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v1 %3=v1"), "overlap %3 %2 v1 line 8");
}

TEST(Verify, TuplesClassesAndLimits) {
  const Function function = mir_of(R"(
    %0:vreg_128_align2 = IMPLICIT_DEF
    %1:agpr_32 = IMPLICIT_DEF
    %2:av_32 = IMPLICIT_DEF)",
                                   "machineFunctionInfo:\n  wwmReservedRegs:\n    - '$vgpr9'\n")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v2,v3,v4,v5 %1=a63 %2=a0"), "verified");
  EXPECT_EQ(verdict(function, "%0=v60 %1=a0 %2=v0"), "verified");
  EXPECT_EQ(verdict(function, "%0=v0 %2=v0"), "missing %1 v0 line 9");
  EXPECT_EQ(verdict(function, "%0=v0,v1,v3,v4 %1=a0 %2=v0"), "tuple %0 v0 line 8");
  EXPECT_EQ(verdict(function, "%0=v0,v1 %1=a0 %2=v0"), "tuple %0 v0 line 8");
  EXPECT_EQ(verdict(function, "%0=v1 %1=a0 %2=v0"), "alignment %0 v1 line 8");
  EXPECT_EQ(verdict(function, "%0=a0 %1=a0 %2=v0"), "class %0 a0 line 8");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v0 %2=v0"), "class %1 v0 line 9");
  EXPECT_EQ(verdict(function, "%0=v62 %1=a0 %2=v0"), "limit %0 v64 line 8");
  EXPECT_EQ(verdict(function, "%0=v6 %1=a0 %2=v0"), "reserved %0 v9 line 8");
}

TEST(Verify, ComponentsLiveAndDieByThemselves) {
  const Function function = mir_of(R"(
    %0:vreg_64_align2 = GLOBAL_LOAD_DWORDX2 undef %9:vreg_64_align2, 0, 0, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 %0.sub0, implicit $exec
    KILL %0.sub1, %1)")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v0 %1=v0 %9=v0"), "verified");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %9=v0"), "overlap %1 %0 v1 line 6");
}

TEST(Verify, OnlyAnUndefWriteEndsTheOtherComponents) {
  const auto with = [](std::string_view flag) {
    return mir_of(text(R"(
    %0:vreg_64_align2 = V_MOV_B64_e32 0, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    {}%0.sub0 = V_MOV_B32_e32 2, implicit $exec
    KILL %0, %1)",
                       flag))
        .function;
  };
  EXPECT_EQ(verdict(with("undef "), "%0=v0 %1=v1"), "verified");
  EXPECT_EQ(verdict(with(""), "%0=v0 %1=v1"), "overlap %1 %0 v1 line 6");
}

TEST(Verify, AValueLivesRoundALoop) {
  const Function function = mir_of(R"(
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
  bb.1:
    KILL %0
    %1:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    S_CBRANCH_SCC1 %bb.1, implicit $scc
  bb.2:)")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1"), "verified");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v0"), "overlap %1 %0 v0 line 8");
}

TEST(Verify, ACopyMayShareItsSourceUntilEitherChanges) {
  const auto with = [](std::string_view change) {
    return mir_of(text("%0:vgpr_32 = COPY $vgpr0\n{}\nKILL %0, $vgpr0", change)).function;
  };
  EXPECT_EQ(verdict(with(""), "%0=v0"), "verified");
  EXPECT_EQ(verdict(with("%0 = V_NOT_B32_e32 %0, implicit $exec"), "%0=v0"),
            "overlap %0 $vgpr0 v0 line 6");
}

TEST(Verify, BundledCopiesHappenAtOnce) {
  const Function function = mir_of(R"(
    %0:vreg_96_align2 = IMPLICIT_DEF
    undef %1.sub0:vreg_96_align2 = COPY %0.sub0 {
      internal %1.sub2 = COPY %0.sub2
    }
    KILL %1.sub0, %1.sub2)")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v0 %1=v2"), "verified");
}

TEST(Verify, EarlyTiedAndMultipleResults) {
  const Function function = mir_of(R"(
    %0:vgpr_32 = IMPLICIT_DEF
    %1:vgpr_32 = IMPLICIT_DEF
    INLINEASM &"a, b = c ; %7", 0 /* x, y */, def early-clobber %2:vgpr_32, def %3:vgpr_32, %0, %1(tied-def 3)
    %4:vgpr_32 = V_FMAC_F32_e32 1, 2, %3, implicit $exec)")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v2 %3=v1 %4=v1"), "verified");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v0 %3=v1 %4=v1"), "early-clobber %2 %0 v0 line 7");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v2 %3=v0 %4=v0"), "tied %3 %1 v0 line 7");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v2 %3=v1 %4=v0"), "tied %4 %3 v0 line 8");

  const Function dead =
      mir_of("dead %0:vgpr_32, dead %1:vgpr_32 = V_SWAP_B32 implicit $exec").function;
  EXPECT_EQ(verdict(dead, "%0=v0 %1=v0"), "overlap %1 %0 v0 line 5");
}

TEST(Verify, TiesThatOnlyTheOpcodeImplies) {
  for (const char* update : {
           "V_MOV_B32_dpp %0, %1, 273, 15, 15, 0",
           "V_FMAC_F32_dpp 0, %1, 0, %1, %0, 273, 15, 15, 0",
           "BUFFER_ATOMIC_ADD_OFFEN_RTN %0, %1, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 1",
           "DS_READ_U16_D16_HI_gfx9 %1, 0, 0, %0",
           "SCRATCH_LOAD_SHORT_D16 %1, 0, 0, %0",
           "V_FMA_MIXLO_F16 0, %1, 0, %1, 0, %1, 0, %0, 0, 0",
           "V_CVT_PK_FP8_F32_e64 0, %1, 0, %1, %0, 0",
       }) {
    const Function function = mir_of(text(R"(
      %0:vgpr_32 = IMPLICIT_DEF
      %1:vgpr_32 = IMPLICIT_DEF
      %2:vgpr_32 = {}, implicit $exec)",
                                          update))
                                  .function;
    EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v0"), "verified") << update;
    EXPECT_EQ(verdict(function, "%0=v0 %1=v1 %2=v1"), "tied %2 %0 v1 line 7") << update;
  }
}

TEST(Verify, AWideMatrixResultIsEarlyWithoutItsFlag) {
  const auto with = [](std::string_view shape, int bits) {
    return mir_of(
               text("%0:vgpr_32 = IMPLICIT_DEF\n%1:vreg_{} = V_MFMA_F32_{}F32_vgprcd_e64 %0, %0, 0",
                    bits, shape))
        .function;
  };
  EXPECT_EQ(verdict(with("16X16X4", 128), "%0=v3 %1=v0"), "verified");
  EXPECT_EQ(verdict(with("32X32X2", 512), "%0=v3 %1=v0"), "early-clobber %1 %0 v3 line 6");
}

/// Lanes leave the loop one by one with %0, which is dead for the wave at the loop's head.
Function divergent_loop(std::string_view head) {
  return mir_of(text(R"(
  bb.1:
    {}
    KILL %1
    %0:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    $exec = S_ANDN2_B64_term $exec, $sgpr0_sgpr1, implicit-def $scc
    S_CBRANCH_EXECNZ %bb.1, implicit $exec
  bb.2:
    $exec = S_OR_B64 $exec, $sgpr0_sgpr1, implicit-def $scc
    KILL %0)",
                     head))
      .function;
}

TEST(Verify, OnlyWholeWaveWritesReachLanesThatLeftALoop) {
  EXPECT_EQ(verdict(divergent_loop("%1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec"), "%0=v0 %1=v0"),
            "verified");
  for (const char* head : {
           "%1:vgpr_32 = SI_SPILL_S32_TO_VGPR $sgpr4, 0, undef %1",
           "%1:vgpr_32 = V_WRITELANE_B32 $sgpr4, 0, undef %1",
           "%1:vgpr_32 = V_MFMA_F32_4X4X1F32_e64 0, 0, 0, implicit $exec",
           "%1:vgpr_32 = V_NEVER_HEARD_OF 0",
       }) {
    EXPECT_EQ(verdict(divergent_loop(head), "%0=v0 %1=v0"), "idle-lanes %1 %0 v0 line 6") << head;
    EXPECT_EQ(verdict(divergent_loop(head), "%0=v0 %1=v1"), "verified") << head;
  }
  EXPECT_EQ(verdict(divergent_loop(R"($sgpr2_sgpr3 = ENTER_STRICT_WWM -1, implicit-def $exec
                                      %1:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
                                      $exec = EXIT_STRICT_WWM $sgpr2_sgpr3)"),
                    "%0=v0 %1=v0"),
            "idle-lanes %1 %0 v0 line 7");
}

TEST(Verify, AWriteBeforeTheLanesComeBackLeavesThemTheOldContents) {
  const auto with = [](std::string_view early, std::string_view late) {
    return mir_of(text(R"(
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
    %1:vgpr_32 = V_MOV_B32_e32 2, implicit $exec
    $exec = S_MOV_B64_term $sgpr2_sgpr3
    S_CBRANCH_EXECZ %bb.2, implicit $exec
  bb.1:
  bb.2:
    {}
    $exec = S_OR_B64 $exec, $sgpr0_sgpr1, implicit-def $scc
    {}
    KILL %0)",
                       early, late))
        .function;
  };
  EXPECT_EQ(verdict(with("", "%0 = COPY %1"), "%0=v0 %1=v0"), "verified");
  EXPECT_EQ(verdict(with("%0 = COPY %1", ""), "%0=v0 %1=v0"), "overlap %1 %0 v0 line 6");
}

TEST(Verify, LanesThatAWaterfallPassesOverKeepTheirOperands) {
  const Function function = mir_of(R"(
    %0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec
  bb.1:
    $sgpr4 = V_READFIRSTLANE_B32 %0, implicit $exec
    $sgpr0_sgpr1 = S_AND_SAVEEXEC_B64 $vcc, implicit-def $exec, implicit $exec
    dead %1:vgpr_32 = V_WRITELANE_B32 $sgpr4, 0, undef %1
    %0 = IMPLICIT_DEF
    $exec = S_XOR_B64_term $exec, $sgpr0_sgpr1
    S_CBRANCH_EXECNZ %bb.1, implicit $exec
  bb.2:
    $exec = S_MOV_B64 $sgpr2_sgpr3)")
                                .function;
  EXPECT_EQ(verdict(function, "%0=v0 %1=v1"), "verified");
  EXPECT_EQ(verdict(function, "%0=v0 %1=v0"), "idle-lanes %1 %0 v0 line 9");
}

TEST(Verify, InPtxAGuardedWriteMayNotHappen) {
  const auto with = [](std::string_view guard) {
    return ptx_of(
        text("mov.b32 %r1, 1;\nmov.b32 %r2, 2;\n{} mov.b32 %r1, 3;\nst.b32 [x], %r1;", guard));
  };
  EXPECT_EQ(verdict(with(""), "%r1=v0 %r2=v0"), "verified");
  EXPECT_EQ(verdict(with("@!%p1"), "%r1=v0 %r2=v0 %p1=p0"), "overlap %r2 %r1 v0 line 3");
  EXPECT_EQ(verdict(with("@!%p1"), "%r1=v0 %r2=v1 %p1=p7"), "limit %p1 p7 line 4");
}

TEST(Verify, InPtxAValueFitsWhatSetmaxnregLeavesOnItsPaths) {
  const Function function = ptx_of(R"(
    mov.b32 %r1, 1; mov.b32 %r2, 2;
    @%p1 bra consumer;
    setmaxnreg.dec.sync.aligned.u32 0x18;
  producer:
    st.b32 [x], %r1; ret;
  consumer:
    setmaxnreg.inc.sync.aligned.u32 240;
    add.s32 %r3, %r2, 1;)",
                                   ".maxntid 384");
  EXPECT_EQ(verdict(function, "%p1=p0 %r1=v23 %r2=v167 %r3=v239"), "verified");
  EXPECT_EQ(verdict(function, "%p1=p0 %r1=v24 %r2=v167 %r3=v239"), "limit %r1 v24 line 2");
  EXPECT_EQ(verdict(function, "%p1=p0 %r1=v23 %r2=v168 %r3=v239"), "limit %r2 v168 line 2");
  EXPECT_EQ(verdict(function, "%p1=p0 %r1=v23 %r2=v167 %r3=v240"), "limit %r3 v240 line 9");
}

TEST(Verify, InPtxEverySpellingOfARegisterIsFollowed) {
  const Function function = ptx_of(R"(
    .reg .b32 t<3>, t;
    mov.b32 t01, 1;
    mov.b32 t, 2;
    st.b32 [x], t1;)");
  EXPECT_EQ(verdict(function, "t1#0=v0 t#0=v0"), "overlap t#0 t1#0 v0 line 4");
}

TEST(Verify, InPtxAProductKeepsItsRegistersUntilTheWait) {
  const auto with = [](std::string_view scale) {
    return ptx_of(text(R"(
      mov.b32 %r1, 0;
      mov.b32 %r2, 0;
      mov.b32 %r3, 0;
      wgmma.mma_async.sync {{%r1}}, {{%r2}}, 0, {}, 1, 1;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;
      mov.b32 %r4, 0;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;
      mov.b32 %r5, 0;
      wgmma.wait_group.sync.aligned 0;)",
                       scale));
  };
  EXPECT_EQ(verdict(with("0"), "%r1=v0 %r2=v1 %r3=v0 %r4=v2 %r5=v1"), "verified");
  EXPECT_EQ(verdict(with("1"), "%r1=v0 %r2=v1 %r3=v0 %r4=v2 %r5=v1"), "overlap %r3 %r1 v0 line 4");
  EXPECT_EQ(verdict(with("0"), "%r1=v0 %r2=v1 %r3=v0 %r4=v1 %r5=v1"), "overlap %r4 %r2 v1 line 7");
}

TEST(Verify, InPtxAProductKeepsItsRegistersThoughItsResultIsNeverRead) {
  for (const char* ending :
       {"ret;", "wgmma.mma_async.sync {%r1}, 0, 0, 0; wgmma.commit_group; wgmma.wait_group 0;"}) {
    const Function function = ptx_of(text(R"(
      wgmma.mma_async.sync {{%r1}}, 0, 0, 0;
      mov.b32 %r2, 0;
      st.b32 [x], %r2;
      {})",
                                          ending));
    EXPECT_EQ(verdict(function, "%r1=v0 %r2=v1"), "verified") << ending;
    EXPECT_EQ(verdict(function, "%r1=v0 %r2=v0"), "overlap %r2 %r1 v0 line 3") << ending;
  }
}

}  // namespace
}  // namespace pavo::regalloc
