#include "lower/lower.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "front/front.h"
#include "ir/thread_print.h"

namespace pavo {
namespace {

using Edits = std::vector<std::pair<std::string, std::string>>;

/// The thread IR of an example after some edits, as text.
std::string lowered(const std::string& example, const Edits& edits = {},
                    Variant variant = Variant::Aligned, const Target& target = default_target()) {
  std::stringstream stream;
  stream << std::ifstream(PAVO_SOURCE_DIR "/examples/kernels/" + example + ".py").rdbuf();
  std::string source = stream.str();
  for (const auto& [from, to] : edits) source.replace(source.find(from), from.size(), to);
  return thread::to_string(
      lower(front::Module::from_text("kernel.py", source).build(example), target, variant));
}

int count(const std::string& listing, const std::string& word) {
  int found = 0;
  for (size_t at = listing.find(word); at != std::string::npos; at = listing.find(word, at + 1))
    ++found;
  return found;
}

TEST(Lower, VectorisesOnlyInTheAlignedVariant) {
  EXPECT_EQ(count(lowered("softmax"), "load tensor0"), 2);
  EXPECT_EQ(count(lowered("softmax", {}, Variant::General), "load tensor0"), 8);
}

TEST(Lower, FeedsMmaThroughLdmatrix) {
  const std::string listing = lowered("matmul");
  EXPECT_EQ(count(listing, "= mma "), 16);
  EXPECT_EQ(count(listing, "load_matrix"), 8);
  EXPECT_EQ(count(listing, "load shared"), 0);
}

TEST(Lower, ReadsTheAuthorsBuffersStraightIntoFactors) {
  const std::string listing = lowered("gemm_staged");
  EXPECT_EQ(count(listing, "scratch"), 0);
  EXPECT_EQ(count(listing, "copy_async 16 bytes"), 8);
}

TEST(Lower, CopiesRaggedRowsAsynchronouslyToo) {
  EXPECT_EQ(count(lowered("gemm_staged", {}, Variant::General), "copy_async 16 bytes"), 8);
}

TEST(Lower, KeepsAttentionInRegisters) { EXPECT_EQ(count(lowered("attention"), "scratch"), 0); }

TEST(Lower, StagesTheEpilogueWithStmatrixAndOneFence) {
  const std::string listing = lowered("gemm_hopper");
  EXPECT_EQ(count(listing, "store_matrix"), 16);
  EXPECT_EQ(count(listing, "fence async_proxy"), 1);
}

TEST(Lower, UsesNoStmatrixOnAmpere) {
  const Edits transposed = {{"acc.to(pv.bf16))", "acc.to(pv.bf16).T)"}};
  EXPECT_GT(count(lowered("matmul", transposed), "store_matrix"), 0);
  EXPECT_EQ(
      count(lowered("matmul", transposed, Variant::Aligned, target_named("sm_80")), "store_matrix"),
      0);
}

TEST(Lower, RefusesWhatTheHardwareCannotDo) {
  struct Case {
    Edits edits;
    FindingKind kind;
    int line;
    std::string words;
  };
  const std::vector<Case> cases = {
      {{{"6] = 3", "6] = 4"}}, FindingKind::Resource, 24, "262208 bytes of shared memory"},
      {{{"registers=232", "registers=240"}}, FindingKind::Resource, 37, "ask for 66560 registers"},
      {{{"registers=232", "registers=128"}}, FindingKind::Resource, 41, "needs 154 registers"},
      {{{"cluster=(2, 1)", "cluster=(4, 4)"}}, FindingKind::Resource, 29, "16 blocks"},
      {{{"(BM, BK), swizzle=128", "(BM, BK)"}}, FindingKind::Type, 41, "has no swizzle"},
      {{{"(64 * half, 0)", "(60 * half, 0)"}}, FindingKind::Type, 41, "may not be aligned"},
      {{{"fill * BK), (BM", "fill * BK + 1), (BM"}}, FindingKind::Type, 33, "16-byte boundary"},
      {{{"warps=4, registers=40", "warps=1"}, {", registers=232", ""}},
       FindingKind::Type,
       41,
       "whole warpgroups"},
  };
  for (const Case& one : cases) {
    try {
      lowered("gemm_hopper", one.edits, Variant::General);
      ADD_FAILURE() << "accepted: " << one.words;
    } catch (const UserError& error) {
      EXPECT_EQ(error.finding().kind, one.kind) << error.what();
      EXPECT_EQ(error.finding().span.line, one.line) << error.what();
      EXPECT_EQ(count(error.finding().message, one.words), 1) << error.what();
    }
  }
}

TEST(Lower, RefusesHopperInstructionsOnAmpere) {
  EXPECT_THROW(lowered("attention", {}, Variant::General, target_named("sm_80")), UserError);
}

}  // namespace
}  // namespace pavo
