#include "rewrite/graft.h"

#include <gmock/gmock.h>

#include "rewrite/fallback.h"

namespace pavo::rewriting {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string head = R"(import os

import pavo as pv

N = pv.dims("N")
BLOCK = 32


@pv.inline
def part(x, i):
    return x.tile(i * BLOCK, BLOCK)


)";
const std::string kernel = R"(@pv.kernel
def copy(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, BLOCK)):
        pv.store(part(y, i), pv.load(part(x, i)))
)";
const std::string host = R"(

if __name__ == "__main__":
    print(os.getcwd(), BLOCK, part)
)";

const Subject subject{"copy.py", "copy"};
const std::string base = with_fallback(subject, head + kernel + host);

std::string grafted(const std::string& reply) { return graft(subject, base, base, reply); }

std::string edited(const std::string& old, const std::string& with) {
  std::string result = kernel;
  return result.replace(result.find(old), old.size(), with);
}

TEST(Graft, AModelSeesNoHostCode) {
  const std::string shown = excerpt(subject, base);
  EXPECT_THAT(shown,
              testing::AllOf(HasSubstr("def part("), HasSubstr("BLOCK = 32"), HasSubstr(kernel)));
  EXPECT_THAT(shown, testing::AllOf(Not(HasSubstr("import os")), Not(HasSubstr("print")),
                                    Not(HasSubstr("plain"))));
  EXPECT_EQ(grafted(shown), base);
  EXPECT_EQ(grafted(head + kernel + host), base);
}

TEST(Graft, ChangedDefinitionsLeaveTheUsersAlone) {
  const std::string result = grafted("BLOCK = 2**8\n" + kernel);
  EXPECT_TRUE(result.starts_with(head + edited("def copy", "def copy_plain")) &&
              result.ends_with(host));
  EXPECT_THAT(result, HasSubstr("BLOCK2 = 2**8\n\n\n@pv.inline\ndef part2(x, i):\n    return "
                                "x.tile(i * BLOCK2, BLOCK2)"));
  EXPECT_THAT(result, HasSubstr("pv.store(part2(y, i), pv.load(part2(x, i)))"));

  // A later reply may use what this one added, or drop it.
  EXPECT_EQ(graft(subject, base, result, excerpt(subject, result)), result);
  EXPECT_EQ(graft(subject, base, result, kernel), base);
}

TEST(Graft, ANewHelperCannotHideANameFromHostCode) {
  const std::string result = grafted("@pv.inline\ndef print(v):\n    return v\n" +
                                     edited("pv.load(part(x, i))", "print(pv.load(part(x, i)))"));
  EXPECT_THAT(result, testing::AllOf(HasSubstr("def print2("), Not(HasSubstr("def print("))));
}

TEST(Graft, RejectsWhatWouldRunOrBeSkipped) {
  const std::string uses = edited("    for i", "    z = Z\n    for i");
  const std::string calls = edited("    for i", "    z = Z()\n    for i");
  const std::string never = edited("    for i", "    if False:\n        z = Z\n    for i");
  const std::string replies[] = {
      "import sys\n" + kernel,
      "from os import getcwd as Z\n" + kernel,
      "os.getcwd()\n" + kernel,
      kernel + "if __name__ == \"__main__\":\n    print(1)\n",
      "f\"{os.getcwd()}\"\n" + kernel,
      "class Z:\n    pass\n" + kernel,
      "def Z():\n    return 1\n" + kernel,
      "Z = 1\n" + kernel,
      "Z = os.getcwd()\n" + uses,
      "Z = len((1, 2))\n" + uses,
      "Z = [i for i in range(2)]\n" + uses,
      "Z = (lambda: 1)()\n" + uses,
      "Z = 1; os.getcwd()\n" + uses,
      "Z: os.getcwd() = 1\n" + uses,
      "Z = 9**9**9\n" + uses,
      "Z = Y\nY = 1\n" + uses,
      "Z = os.environ[1] = 1\n" + uses,
      "Z = (1,) * 99999999999\n" + never,
      "Z = min(N, 4)\n" + uses,
      "import math\nZ = math.log(0)\n" + uses,
      "Z = 10.0**400.0\n" + uses,
      edited("    for i", "    if False:\n        pv.zeros(a=1, a=2)\n    for i"),
      edited("    for i", "    z = 1 if True else pv.zeros(a=1, a=2)\n    for i"),
      edited("    for i", "    if False:\n        continue\n    for i"),
      edited("    for i", "    if False:\n        z = *N\n    for i"),
      "pv = 1\n" + kernel,
      "@pv.inline\ndef Z(v=os.getcwd()):\n    return 1\n" + calls,
      "@pv.inline\ndef Z(v: os.getcwd() = 1):\n    return 1\n" + calls,
      "@pv.inline\ndef Z() -> os.getcwd():\n    return 1\n" + calls,
      "@print\n@pv.inline\ndef Z():\n    return 1\n" + calls,
      "@pv.inline\ndef __getattr__():\n    return 1\n" +
          edited("    for i", "    __getattr__()\n    for i"),
      edited("@pv.kernel", "@pv.kernel(warps=len(os.getcwd()))"),
      edited("@pv.kernel", "@print\n@pv.kernel"),
      edited("pv.Out[pv.f32, N]", "pv.Out[pv.f32, N if True else os.getcwd()]"),
      edited("N]):", "N], B: pv.Const = 1 or os.getcwd()):"),
      edited("N]):", "N]) -> os.getcwd():"),
      edited("    for i", "    if False:\n        pv.__dict__\n    for i"),
      edited("    for i", "    assert True, os.getcwd()\n    for i"),
  };
  for (const std::string& reply : replies) EXPECT_THROW(grafted(reply), Forbidden) << reply;
  EXPECT_THROW(grafted(edited("    for i", "    if False:\n        os.getcwd()\n    for i")),
               UserError);
}

TEST(Graft, MathIsImportedBeforeItIsUsed) {
  const std::string late = with_fallback(subject, head + kernel + "\nimport math\n");
  EXPECT_THAT(graft(subject, late, late,
                    "Z = math.sqrt(4)\n" + edited("    for i", "    z = Z\n    for i")),
              HasSubstr("import math\n\nZ = "));
}

TEST(Graft, AnEncodingCommentNeverReachesTheFirstLines) {
  EXPECT_TRUE(grafted("# coding: utf-7\n" + kernel).starts_with(head));
}

}  // namespace
}  // namespace pavo::rewriting
