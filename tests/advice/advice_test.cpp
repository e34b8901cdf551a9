#include "advice/advice.h"

#include <gtest/gtest.h>

#include "base/text.h"
#include "front/front.h"
#include "lower/lower.h"

namespace pavo {
namespace {

std::string remarks(const front::Module& module) {
  const tile::Kernel kernel = module.build(module.kernel_names().at(0));
  const Target& target = default_target();
  return join(advise(kernel, lower(kernel, target, Variant::Aligned), target), "\n",
              [](const Finding& each) { return text("{}: {}", each.span.line, each.message); });
}

/// `code` starts on line 7.
std::string remarks_on(const std::string& code, int warps = 1) {
  return remarks(front::Module::from_text("kernel.py", text(R"(import pavo as pv
M = pv.dims("M")
@pv.kernel(warps={})
def kernel(x: pv.InOut[pv.f32, M, M], ids: pv.In[pv.i32, M]):
  for i in pv.grid(M):
    t = pv.thread_id()
    {}
)",
                                                            warps, code)));
}

TEST(Advice, BankConflicts) {
  const std::pair<const char*, int> table[] = {
      {"s[0, t]", 1},     {"s[t, 0]", 32},    {"s[t, t]", 1},     {"s[0, 0]", 1},
      {"s[t % 4, 0]", 4}, {"s[0, 2 * t]", 2}, {"s[t, t // 8]", 8}};
  for (const auto& [element, ways] : table) {
    EXPECT_EQ(remarks_on(text("s = pv.shared(pv.f32, (32, 64)); x[i, t] = {}", element)),
              ways == 1
                  ? ""
                  : text("7: bank conflicts: a warp's access to `s` takes {} times the passes "
                         "that it could",
                         ways))
        << element;
  }
}

TEST(Advice, Coalescing) {
  const std::string eightfold =
      "7: uncoalesced access: a warp touches 8 times the 32-byte sectors of `x` that it needs";
  EXPECT_EQ(remarks_on("x[i, t] = 1"), "");
  EXPECT_EQ(remarks_on("x[i, 31 - t] = 1"), "");
  EXPECT_EQ(remarks_on("x[t, i] = 1"), eightfold);
  EXPECT_EQ(remarks_on("pv.store(x[pv.arange(32), i], 1)"), eightfold);
  EXPECT_EQ(remarks_on("for k in range(M): x[t * k, i] = 1").substr(0, 14), "7: uncoalesced");
  EXPECT_EQ(remarks_on("x[ids[t], i] = 1"), "") << "nothing is known about loaded indices";
}

TEST(Advice, Budgets) {
  const std::string copy = "b = x.tile((0, 0), (128, 256)); pv.store(b, pv.load(b) * 2)";
  EXPECT_EQ(remarks_on(copy, 4),
            "7: registers: the tiles that are live here take about 256 of a thread's 255, so it "
            "may spill");
  EXPECT_EQ(remarks_on(copy, 8), "");
  EXPECT_EQ(
      remarks_on("s = pv.shared(pv.f32, 32768); s[t] = 1", 4),
      "7: low occupancy: 131072 bytes of shared memory a block leave each processor 4 warp(s) "
      "to hide latency with");
  EXPECT_EQ(remarks_on("s = pv.shared(pv.f32, 30000); s[t] = 1", 8),
            "7: shared memory: at 120000 bytes, only 1 block(s) fit on a processor");
}

TEST(Advice, TunedKernelsGetNone) {
  for (const std::string name :
       {"softmax", "transpose", "gemm_hopper", "gemm_staged", "attention"}) {
    EXPECT_EQ(
        remarks(front::Module::from_file(PAVO_SOURCE_DIR "/examples/kernels/" + name + ".py")), "")
        << name;
  }
}

}  // namespace
}  // namespace pavo
