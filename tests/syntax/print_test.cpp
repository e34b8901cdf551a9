#include "syntax/print.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "syntax/file.h"
#include "syntax/outline.h"

namespace pavo::syntax {
namespace {

void expect_same(const Expression& first, const Expression& second) {
  ASSERT_TRUE(first.kind == second.kind && first.text == second.text &&
              first.operators == second.operators && first.integer == second.integer &&
              first.real == second.real && first.children.size() == second.children.size() &&
              first.parameters.size() == second.parameters.size())
      << first.source << " became " << second.source;
  for (size_t i = 0; i < first.children.size(); ++i)
    expect_same(first.children[i], second.children[i]);
}

void expect_same(const Block& first, const Block& second) {
  ASSERT_EQ(first.size(), second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    ASSERT_TRUE(first[i].kind == second[i].kind && first[i].op == second[i].op &&
                first[i].targets.size() == second[i].targets.size());
    expect_same(first[i].value, second[i].value);
    for (size_t t = 0; t < first[i].targets.size(); ++t)
      expect_same(first[i].targets[t], second[i].targets[t]);
    expect_same(first[i].body, second[i].body);
    expect_same(first[i].otherwise, second[i].otherwise);
  }
}

TEST(Print, KeepsOnlyTheBracketsThatMatter) {
  for (const char* code : {"a - (b - c)", "(a + b) * c", "(-a) ** 2", "-a**2", "(a < b) & (c < d)",
                           "(a if b else c).T", "(a,)", "x[a + 1 : b, ::2, None]",
                           "f(*a, k=lambda x, y=1: x)", "not (a or b)", "a < b < c", "(a < b) < c",
                           "all(x[i] for i in r if i)", "[a, b]", "\"a\\\"b\\n\"", "0x1F + 1e-3"}) {
    EXPECT_EQ(print(parse_expression(code)), code);
  }
  EXPECT_EQ(print(parse_expression("((a * b)) + (c)")), "a * b + c");
}

TEST(Print, KeepsCommentsAndBlankLines) {
  const std::string code =
      "if a:  # why\n    b = 1\n\n    # first\n    c = 2  # last\nelif d:\n    pass\nelse:\n    e "
      "+= 1\n";
  EXPECT_EQ(print(parse_statements(code).at(0)), code);
}

TEST(Print, EveryKernelOfTheProjectReadsBackTheSame) {
  int count = 0;
  for (const char* folder : {"/examples/kernels", "/examples/plain", "/python/pavo/ops/kernels",
                             "/tests/verdicts", "/tests/cases/kernels"}) {
    for (const auto& entry :
         std::filesystem::directory_iterator(std::string(PAVO_SOURCE_DIR) + folder)) {
      if (entry.path().extension() != ".py") continue;
      std::ostringstream contents;
      contents << std::ifstream(entry.path()).rdbuf();
      for (const Binding& binding : read_file(entry.path(), contents.str()).bindings) {
        if (binding.kind != Binding::Kind::Function || binding.statement->decorators.empty())
          continue;
        Statement function = *binding.statement;
        attach_comments(function);
        const File again = read_file("again.py", print(function));
        ASSERT_FALSE(again.bindings.at(0).fault) << print(function);
        expect_same({function}, {*again.bindings[0].statement});
        ++count;
      }
    }
  }
  EXPECT_GT(count, 200);
}

}  // namespace
}  // namespace pavo::syntax
