#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "front/files.h"
#include "mutate/campaign.h"
#include "mutate/launches.h"
#include "mutate/ledger.h"
#include "verify/verify.h"

namespace pavo::mutate {
namespace {

std::string path_of(const std::string& sample) {
  return PAVO_SOURCE_DIR "/examples/kernels/" + sample + ".py";
}

Subject edited(const std::string& sample, const std::string& from = "",
               const std::string& to = "") {
  std::string source = front::read_text(path_of(sample));
  return compile_subject(sample, source.replace(source.find(from), from.size(), to));
}

Report verdict_on(const Subject& subject) {
  return verify(subject.kernel, subject.program, default_target());
}

class InFolder : public testing::Test {
 protected:
  InFolder() : folder_(testing::TempDir() + "pavo-mutants-XXXXXX") {
    EXPECT_TRUE(mkdtemp(folder_.data()));
  }
  ~InFolder() override { std::filesystem::remove_all(folder_); }
  std::string folder_;
};

TEST(Mutants, FollowTheSeedAndNeverRepeat) {
  const auto first_sources = [](uint64_t seed) {
    Mutants mutants("transpose", front::read_text(path_of("transpose")), seed);
    std::set<std::string> sources = {mutants.original().source};
    for (int i = 0; i < 20; ++i) sources.insert(mutants.next().value().source);
    return sources;
  };
  EXPECT_EQ(first_sources(1).size(), 21);
  EXPECT_EQ(first_sources(1), first_sources(1));
  EXPECT_NE(first_sources(1), first_sources(2));
}

TEST(Edits, CoverEveryFamily) {
  std::set<std::string> families;
  for (const Edit& edit : possible_edits(front::read_text(path_of("gemm_staged"))))
    families.insert(edit.family);
  EXPECT_EQ(join(families, " "), "barrier bound contract index mask operand order stages wait");
}

TEST(Launches, AreRaggedAndMeetTheRequirements) {
  const tile::Kernel kernel = edited("expert_matmul").kernel;
  Random random(1);
  bool ragged = false;
  bool padded = false;
  for (const Witness& launch : testing_launches(kernel, kernel, random)) {
    const int64_t tokens = launch.shape.at(0).second;
    ragged = ragged || launch.shape.at(3).second == 65;
    for (const WitnessInput::Element& token : launch.inputs.at(0).elements) {
      EXPECT_TRUE(token.value >= -1 && token.value < tokens);
      padded = padded || token.value == -1;
    }
  }
  EXPECT_TRUE(ragged && padded);
}

TEST(Judge, CatchesAProverThatLies) {
  const Subject right = edited("matmul");
  const Subject wrong = edited("matmul", "range(0, K, BK)", "range(0, K // BK * BK, BK)");
  const NumericalTest numerical(right);
  const Report proof = verdict_on(right);
  const Report refutation = verdict_on(wrong);
  EXPECT_EQ(judge(right, proof, right, numerical).outcome, Outcome::Proved);
  EXPECT_EQ(judge(wrong, refutation, right, numerical).outcome, Outcome::Refuted);

  Report false_proof = proof;
  false_proof.consumed = refutation.consumed;
  EXPECT_EQ(judge(wrong, false_proof, right, numerical).outcome, Outcome::Unsound);
  Report false_refutation = refutation;
  false_refutation.consumed = proof.consumed;
  EXPECT_EQ(judge(right, false_refutation, right, numerical).outcome, Outcome::Unreplayed);
}

TEST(Judge, NotesWrongArithmeticThatIsProved) {
  const Subject right = edited("softmax");
  const Subject wrong = edited("softmax", "pv.exp(", "pv.exp2(");
  const NumericalTest numerical(right);
  EXPECT_FALSE(judge(right, verdict_on(right), right, numerical).differs);
  EXPECT_TRUE(judge(wrong, verdict_on(wrong), right, numerical).differs);
}

TEST(NumericalTest, MissesWhatNeedsARaggedShape) {
  const NumericalTest numerical(edited("matmul"));
  EXPECT_EQ(numerical.passes(edited("matmul", "range(0, K, BK)", "range(0, K // BK * BK, BK)")),
            true);
  EXPECT_EQ(numerical.passes(edited("matmul", "b.tile((j * BN, k)", "b.tile((j * BN, 0)")), false);
  EXPECT_EQ(numerical.passes(edited("matmul", "    rows,", "    pv.requires(K == 1)\n    rows,")),
            std::nullopt);
}

TEST_F(InFolder, TheLedgerKeepsOnlyWholeLinesOfItsOwnRun) {
  const std::string path = folder_ + "/ledger.tsv";
  const Ledger ledger(path, "this");
  ledger.record(3, {Outcome::Refuted, true, true, false, "two\nlines"});
  Ledger(path, "other").record(4, {Outcome::Proved});
  std::ofstream(path, std::ios::app) << "\nv1\tthis\t5\tproved\t0\t0\tcut sh";
  ledger.record(6, {Outcome::Proved});
  const std::map<int, Judgement> results = ledger.read();
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results.at(3).detail, "two lines");
  EXPECT_TRUE(results.at(3).missed);
  EXPECT_EQ(results.at(6).outcome, Outcome::Proved);
}

TEST_F(InFolder, ShardsAddUpAndNothingIsJudgedTwice) {
  Campaign campaign{.files = {path_of("softmax")},
                    .count = 4,
                    .shards = 2,
                    .folder = folder_,
                    .undecided_percent = 101};
  const auto lines = [&] {
    const std::string ledger = front::read_text(folder_ + "/ledger.tsv");
    return std::count(ledger.begin(), ledger.end(), '\n');
  };
  EXPECT_TRUE(run(campaign));
  EXPECT_EQ(lines(), 2);
  campaign.shards = 1;
  EXPECT_TRUE(run(campaign));
  EXPECT_EQ(lines(), 4);
}

/// Too few mutants to measure a share of 3%, so this slice allows more to be undecided.
TEST_F(InFolder, NoMutantOfASampleIsWronglyProved) {
  Campaign campaign{.count = 10, .folder = folder_, .undecided_percent = 10};
  for (const auto& entry :
       std::filesystem::directory_iterator(PAVO_SOURCE_DIR "/examples/kernels")) {
    if (entry.path().extension() == ".py") campaign.files.push_back(entry.path());
  }
  EXPECT_TRUE(run(campaign));
}

}  // namespace
}  // namespace pavo::mutate
