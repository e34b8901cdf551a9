#include "rewrite/defaults.h"

#include <gtest/gtest.h>

namespace pavo::rewriting {
namespace {

std::string source_with(const std::string& parameters) {
  return "import pavo as pv\r\nWIDE = 8\r\n@pv.kernel\r\ndef k(é: pv.In[pv.f32, 1], " + parameters +
         "):\r\n    for i in pv.grid(1):\r\n        pass\r\n";
}

TEST(Defaults, OnlyThoseThatChangeAreRewritten) {
  const auto module = front::Module::from_text(
      "k.py", source_with("A: pv.Const = 2 * WIDE, B: pv.Const = WIDE, C: pv.Const = True"));
  EXPECT_EQ(with_defaults(module, "k", {{"A", 1024}, {"B", 8}, {"C", 0}}),
            source_with("A: pv.Const = 1024, B: pv.Const = WIDE, C: pv.Const = False"));
}

}  // namespace
}  // namespace pavo::rewriting
