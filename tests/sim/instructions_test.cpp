// What the samples leave out: atomics, updates in place, printing, and the finer rules of pipes.
#include <gtest/gtest.h>

#include "sim/support.h"

namespace pavo::sim::testing {
namespace {

constexpr const char* header = "import pavo as pv\nM = pv.dims(\"M\")\n";

std::string checked(const std::string& kernel, const Pairs& edits, int64_t m) {
  return outcome(check(compile(header + kernel, edits), {.shape = {{"M", m}}}));
}

void expect_piece(const std::string& actual, const std::string& piece) {
  EXPECT_NE(actual.find(piece), std::string::npos) << "no \"" << piece << "\" in\n" << actual;
}

const std::string column_sums = R"(@pv.kernel(warps=1)
def sums(x: pv.In[pv.f32, M, 32], y: pv.InOut[pv.f32, 32]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.tag(y, lambda j: pv.Tag(j=j))
    pv.ensures(y, lambda j: [pv.Tag(i=i, j=j) for i in range(M)])
    for i in pv.grid(M):
        cols = pv.arange(32)
        pv.atomic_add(y[cols], pv.load(x[i, cols]))
)";

TEST(Atomics, AddAcrossItems) {
  const Compiled compiled = compile(header + column_sums);
  const HostArguments host(compiled, {{"M", 3}});
  double exact = host.get("y", {5});
  for (int64_t i = 0; i < 3; ++i) exact += host.get("x", {i, 5});
  ASSERT_EQ(outcome(simulate(compiled.kernel, compiled.program, host.arguments)), "clean");
  EXPECT_NEAR(host.get("y", {5}), exact, 1e-6);
}

TEST(Atomics, RaceOnlyWithPlainAccesses) {
  EXPECT_EQ(checked(column_sums, {}, 3), "clean");
  expect_piece(checked(column_sums, {{"grid(M)", "grid(M - 1)"}}, 3), "lacks the term {i=2, j=0}");
  expect_piece(checked(column_sums,
                       {{"pv.atomic_add(y[cols], ", "pv.store(y[cols], pv.load(y[cols]) + "}}, 2),
               "items run in any order");
  expect_piece(
      checked(column_sums,
              {{"cols = pv.arange(32)", "cols = pv.arange(32)\n        pv.print(\"y\", y[0])"}}, 1),
      "[race]: this atomic update writes y[0]");
  expect_piece(checked(column_sums,
                       {{"pv.InOut", "pv.Out"}, {"    pv.tag(y, lambda j: pv.Tag(j=j))\n", ""}}, 1),
               "y[0], which has not been written");
}

TEST(Print, GivesALineToEachThreadOrElement) {
  const Compiled compiled = compile(std::string(header) + R"(@pv.kernel(warps=1)
def show(y: pv.Out[pv.f32, M]):
    for i in pv.grid(M):
        if pv.thread_id() < 2:
            pv.print("half", pv.thread_id() / 2)
        y[i] = 1.0
)");
  std::vector<std::string> lines;
  const Options options{.print = [&](const std::string& line) { lines.push_back(line); }};
  const Arguments arguments = placeholder_arguments(compiled.kernel.contract, {});
  ASSERT_EQ(outcome(simulate(compiled.kernel, compiled.program, arguments, options)), "clean");
  ASSERT_EQ(lines.size(), 2);
  EXPECT_TRUE(lines[1].ends_with(" 0.5")) << lines[1];
}

TEST(Pipes, GiveUninitialisedSlotsAndCoverCopies) {
  const std::string kernel = R"(@pv.kernel
def copy(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    pv.tag(x, lambda i, j: pv.Tag(i=i, j=j))
    pv.ensures(y, lambda i, j: pv.Tag(i=i, j=j))
    pipe = pv.pipe(2, row=pv.shared(pv.f32, (1, 128)))
    for item in pv.grid(1):
        with pv.role("load", warps=4):
            for i in range(M):
                slot = pipe.acquire()
                if i < 9:
                    pv.copy_async(slot.row, x.tile((i, 0), (1, 128)))
                pipe.commit()
        with pv.role("store", warps=4):
            for j in range(M):
                pv.store(y.tile((j, 0), (1, 128)), pv.load(pipe.wait().row))
                pipe.release()
)";
  EXPECT_EQ(checked(kernel, {}, 9), "clean");
  expect_piece(checked(kernel, {}, 10), "has not been written since its slot was acquired");
}

TEST(Wgmma, HoldsItsLeftOperandUntilItIsRetired) {
  const std::string kernel = R"(@pv.kernel(warps=4)
def chain(x: pv.In[pv.bf16, 64, M], y: pv.Out[pv.f32, 64, 64]):
    right = pv.shared(pv.bf16, (64, 64), swizzle=128)
    for item in pv.grid(1):
        pv.store(right, pv.full((64, 64), 1.0, pv.bf16))
        pv.sync()
        acc = pv.zeros((64, 64), pv.f32)
        for k in range(0, M, 64):
            acc = pv.wgmma(pv.load(x.tile((0, k), (64, 64))), right.T, acc)
            pv.wgmma_wait(0)
        pv.wgmma_wait(0)
        pv.store(y.tile((0, 0), (64, 64)), acc)
)";
  EXPECT_EQ(checked(kernel, {}, 65), "clean");
  expect_piece(checked(kernel, {{"wait(0)", "wait(1)"}}, 65),
               "[async-use]: this overwrites registers that a wgmma is still reading");
}

TEST(Mbarriers, MayDifferBetweenLanes) {
  const std::string kernel = R"(@pv.kernel(warps=1)
def swap(x: pv.In[pv.f32, M, 32], y: pv.Out[pv.f32, M, 32]):
    row = pv.shared(pv.f32, (32,))
    written = pv.mbarrier(2, arrivals=16)
    for i in pv.grid(M):
        lane = pv.thread_id()
        row[lane] = x[i, lane]
        written[lane % 2].arrive()
        written[1 - lane % 2].wait(0)
        y[i, lane] = row[lane ^ 1]
)";
  EXPECT_EQ(checked(kernel, {}, 1), "clean");
  expect_piece(checked(kernel, {{"1 - lane", "lane"}}, 1), "[race]: this load reads row[1]");
  expect_piece(checked(kernel, {{"=16", "=17"}}, 1), "lacks 1 of 17 arrival(s)");
}

}  // namespace
}  // namespace pavo::sim::testing
