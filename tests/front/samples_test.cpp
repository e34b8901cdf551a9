#include <gtest/gtest.h>

#include "front/files.h"
#include "front/fixture.h"
#include "syntax/lexer.h"

namespace pavo::front {
namespace {

constexpr std::pair<const char*, int> samples[] = {
    {"attention", 12}, {"expert_matmul", 4}, {"gemm_hopper", 12}, {"gemm_staged", 8},
    {"matmul", 4},     {"softmax", 4},       {"transpose", 8}};

std::string path_of(const std::string& name) {
  return PAVO_SOURCE_DIR "/examples/kernels/" + name + ".py";
}

TEST(Samples, Build) {
  for (const auto& [name, warps] : samples) {
    const Module module = Module::from_file(path_of(name));
    ASSERT_EQ(module.kernel_names(), std::vector<std::string>{name});
    const tile::Kernel kernel = module.build(name);
    EXPECT_EQ(kernel.warps, warps) << name;
    EXPECT_FALSE(kernel.contract.promises.empty()) << name;
  }
}

TEST(Samples, AttentionCarriesOnlyItsRunningState) {
  const tile::Kernel kernel = Module::from_file(path_of("attention")).build("attention");
  EXPECT_EQ(join(kernel.contract.dims, " ", [](const Expr& dim) { return dim.name(); }),
            "B SQ SK H G");
  std::vector<std::string> carried;
  for (const tile::Op& op : kernel.ops) {
    if (op.as<tile::For>() == nullptr) continue;
    for (const tile::ValueId result : op.results) carried.push_back(kernel.value(result).name);
  }
  EXPECT_EQ(join(carried), "acc, p, top, total");
}

/// The kind and line of each operation, other than assertions and what only they read.
std::vector<std::pair<size_t, int>> operations(const std::string& name, const std::string& source) {
  const tile::Kernel kernel = Module::from_text(name, source).build(name);
  std::vector<std::pair<size_t, int>> list;
  for (const tile::Op& op : kernel.ops) {
    const bool asserts = op.span.file->line(op.span.line).find("assert_tags") != std::string::npos;
    if (!asserts) list.emplace_back(op.action.index(), op.span.line);
  }
  return list;
}

TEST(Samples, InvariantsLeaveTheOtherOperationsAlone) {
  for (const auto& [name, warps] : samples) {
    const std::string source = read_text(path_of(name));
    std::string stripped = source;
    for (const std::string clause : {"pv.tag(", "pv.ensures(", "pv.assert_tags("}) {
      for (size_t at = 0; (at = stripped.find(" " + clause)) != std::string::npos;) {
        stripped.insert(at + 1, "if False:");
      }
    }
    ASSERT_TRUE(Module::from_text(name, stripped).build(name).contract.promises.empty());
    EXPECT_EQ(operations(name, stripped), operations(name, source)) << name;
  }
}

/// Deleting or repeating any one token gives a kernel or a UserError, and never a crash.
TEST(Samples, DamageIsAlwaysTheUsersError) {
  const std::string source = read_text(path_of("gemm_hopper"));
  const auto file = syntax::make_source("", source);
  int refused = 0;
  for (const syntax::Token& token : syntax::tokenize(file)) {
    for (const std::string& replacement : {std::string(), text("{0}, {0}", token.text)}) {
      std::string damaged = source;
      damaged.replace(token.text.data() - file->text.data(), token.text.size(), replacement);
      try {
        Module::from_text("damaged.py", damaged).build("gemm_hopper");
      } catch (const UserError& error) {
        ++refused;
        EXPECT_FALSE(error.finding().hint.empty()) << error.what();
      }
    }
  }
  EXPECT_GT(refused, 500);
}

}  // namespace
}  // namespace pavo::front
