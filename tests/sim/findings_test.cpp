// Wrong kernels, and what the simulator tells their authors.
#include <gtest/gtest.h>

#include "sim/picture.h"
#include "sim/support.h"

namespace pavo::sim::testing {
namespace {

struct Case {
  const char* name;
  const char* kernel;
  Pairs edits;
  NamedIntegers shape;
  /// Pieces of the rendered finding, or "clean".
  std::vector<std::string> expected;
};

void expect_pieces(const Result& result, const std::vector<std::string>& pieces) {
  const std::string actual = outcome(result);
  for (const std::string& piece : pieces) {
    EXPECT_NE(actual.find(piece), std::string::npos) << "no \"" << piece << "\" in\n" << actual;
  }
}

void run(const std::vector<Case>& cases) {
  for (const Case& one : cases) {
    SCOPED_TRACE(one.name);
    expect_pieces(check(sample(one.kernel, one.edits), {.shape = one.shape}), one.expected);
  }
}

TEST(Findings, GiveTheWholeWitness) {
  const Result result =
      check(sample("gemm_hopper",
                   {{"b.tile((j * BN, fill * BK)", "b.tile((j * BN, max(fill - 1, 0) * BK)"}}),
            {.shape = {{"K", 65}}});
  ASSERT_TRUE(result.finding);
  const Finding& finding = *result.finding;
  EXPECT_EQ(finding.kind, FindingKind::TagMismatch);
  EXPECT_EQ(finding.span.line, 41);
  EXPECT_EQ(finding.message, "this wgmma multiplies elements that disagree on `k`");
  const Witness& witness = finding.witness.value();
  EXPECT_EQ(witness.shape, (NamedIntegers{{"M", 1}, {"N", 1}, {"K", 65}}));
  EXPECT_EQ(witness.item, (std::vector<int64_t>{0, 0}));
  EXPECT_EQ(witness.iteration, (NamedIntegers{{"step", 1}}));
  EXPECT_EQ(witness.role, "math[0]");
  EXPECT_EQ(witness.thread, 128);
  EXPECT_TRUE(witness.replayed);
  expect_pieces(result, {"line 33: left is a[0, 64] {m=0, k=64}, loaded here into pipe.a, stage 1",
                         "line 34: right is b[0, 0] {k=0, n=0}, loaded here into pipe.b, stage 1"});
}

TEST(Findings, OfTags) {
  run({{"missing transpose",
        "matmul",
        {{"y.T", "y"}, {"64] = 32", "64] = 64"}},
        {{"N", 2}, {"K", 2}},
        {"[tag-mismatch]", "disagree on `k`"}},
       {"mirrored store",
        "matmul",
        {{"c.tile((i * BM, j * BN)", "c.tile((j * BM, i * BN)"}},
        {{"M", 128}, {"N", 128}},
        {"[tag-mismatch]", "c[64, 0] should carry {m=64, n=0}"}},
       {"reader forgets the swizzle",
        "transpose",
        {{"tile[lane, r ^ lane]", "tile[lane, r]"}},
        {{"M", 32}, {"N", 32}},
        {"y[0, 1] should carry {i=1, j=0}", "the value is x[1, 1]", "then stored to tile[1, 0]"}},
       {"assertion",
        "gemm_staged",
        {{"t.k // BK == step", "t.k // BK == 0"}},
        {{"K", 33}},
        {"[tag-mismatch]: this assertion fails", "step=1", "the operand is a[0, 32]"}},
       {"assertion on two operands",
        "gemm_staged",
        {{"t.k == u.k", "t.k == u.k + u.n // 3"}},
        {{"N", 4}},
        {"this assertion fails", "element [0, 3, 0]", "operand 2 is b[3, 0]"}},
       {"multicast box",
        "gemm_hopper",
        {{"(BM, BK)))\n", "(BM, BK)), multicast=0)\n"}},
        {},
        {"[tag-mismatch]", "multicast along axis 0", "item (1, 0) asks for the box at a[128, 0]"}},
       {"value head",
        "attention",
        {{"v[b, :, h // G]", "v[b, :, h % H]"}},
        {{"H", 2}, {"G", 2}},
        {"disagree on `group`", "from q[0, 0, ", "by way of lines 72"}}});
}

TEST(Findings, OfTerms) {
  const std::string mma = "pv.mma(x, y.T, acc)";
  const std::string store = "acc.to(pv.bf16)";
  run({{"tail dropped",
        "matmul",
        {{"range(0, K, BK)", "range(0, K // BK * BK, BK)"}},
        {{"K", 33}},
        {"[coverage]: the sum in c[0, 0] lacks the term {m=0, k=32, n=0}"}},
       {"everything dropped",
        "matmul",
        {{"range(0, K, BK)", "range(0, K // BK * BK, BK)"}},
        {},
        {"[coverage]", "lacks the term {m=0, k=0, n=0}"}},
       {"tiles overlap",
        "matmul",
        {{"range(0, K, BK)", "range(0, K, BK // 2)"}},
        {{"K", 17}},
        {"[coverage]", "repeats the term {m=0, k=16, n=0}", "its left factor is a[0, 16]"}},
       {"bias after the loop",
        "matmul",
        {{store, "(acc + 1.0).to(pv.bf16)"}},
        {{"K", 40}},
        {"clean"}},
       {"initial accumulator",
        "matmul",
        {{"pv.zeros((BM, BN),", "pv.full((BM, BN), 2.0,"}},
        {{"K", 40}},
        {"clean"}},
       {"relu",
        "matmul",
        {{store, "pv.maximum(acc * 2.0, 0.0).to(pv.bf16)"}},
        {{"K", 40}},
        {"clean"}},
       {"bias in the loop",
        "matmul",
        {{mma, mma + " + 1.0"}},
        {},
        {"[coverage]", "has a term without `k`", "the constant 1"}},
       {"padding in the denominator",
        "softmax",
        {{"other=-pv.inf", "other=0.0"}},
        {{"N", 1023}},
        {"[coverage]", "has a term without `col`"}},
       {"denominator forgets",
        "attention",
        {{"total * rescale + pv.sum", "pv.sum"}},
        {{"SK", 129}},
        {"[coverage]", "lacks the term {b=0, query=0, head=0, key=0}"}},
       {"future key",
        "attention",
        {{"<= horizon +", "<= horizon + 1 +"}},
        {{"SQ", 2}, {"SK", 2}},
        {"[coverage]", "key=1", "which is not listed"}},
       {"half the head",
        "attention",
        {{"pv.wgmma(query, keys.wait().data.T)",
          "pv.wgmma(query.tile((0, 0), (64, 64)), keys.wait().data.tile((0, 0), (BN, 64)).T)"}},
        {},
        {"[coverage]: an inner sum in o[0, 0, 0, 0] lacks the term {c=64}"}}});
}

TEST(Findings, OfOutputsAndBounds) {
  run({{"row not launched",
        "matmul",
        {{"= pv.cdiv(M, BM),", "= M // BM,"}},
        {{"M", 65}},
        {"[coverage]: nothing writes c[64, 0]"}},
       {"written twice",
        "transpose",
        {{"pv.cdiv(N, 32)):", "2):\n        left = 0"}},
        {},
        {"[coverage]: y[0, 0] is written twice", "item (0, 0), r=0 writes it first"}},
       {"store without a mask",
        "softmax",
        {{"axis=0), mask=cols < N)", "axis=0))"}},
        {},
        {"[bounds]", "kernel.py:19"}},
       {"masked row",
        "attention",
        {{"<= horizon +", "< horizon +"}},
        {},
        {"[uninitialized]: a NaN reaches o[0, 0, 0, 0]", "it is `-inf - -inf`"}},
       {"never written",
        "transpose",
        {{"tile[lane, r ^ lane]", "tile[lane, r]"}},
        {{"M", 2}},
        {"[uninitialized]", "tile[1, 0], which nothing has written"}},
       {"requirement", "softmax", {}, {{"N", 1025}}, {"[usage]", "N <= BLOCK"}}});
}

TEST(Findings, OfRaces) {
  const std::string sync = "            pv.sync()\n";
  run({{"no barrier",
        "transpose",
        {{"        pv.sync()\n", ""}},
        {{"M", 2}, {"N", 2}},
        {"[race]", "thread 1 in item (0, 0), r=0 reads it",
         "thread 32 in item (0, 0), r=1 writes it"}},
       {"lanes of one warp",
        "transpose",
        {{"        pv.sync()\n", ""},
         {"warps=8", "warps=1"},
         {"warp, 32, 8", "32"},
         {"warp, 32, 8", "32"}},
        {{"M", 2}},
        {"[race]", "tile[1, 1]"}},
       {"next item",
        "transpose",
        {{"32)):", "32), persistent=True):"}},
        {{"M", 64}, {"N", 32}},
        {"[race]", "in item (0, 0)", "in item (1, 0)", "the next item follows"}},
       {"copies seen by their thread alone",
        "gemm_staged",
        {{sync, ""}},
        {},
        {"asynchronous copy"}},
       {"store before all have written",
        "gemm_hopper",
        {{"bf16))\n" + sync, "bf16))\n"}},
        {},
        {"TMA store", "staging["}}});
}

TEST(Findings, OfAsynchronousUse) {
  const std::string wait = "            pv.wgmma_wait(0)\n";
  const std::string release = "            pipe.release()\n";
  run({{"one group too many",
        "gemm_staged",
        {{"STAGES - 2", "STAGES - 1"}},
        {},
        {"[async-use]", "the asynchronous copy that writes it can still be running"}},
       {"early release",
        "gemm_hopper",
        {{"if step > 0:", "if True:"}, {wait + release, wait}},
        {},
        {"[async-use]: this releases a slot of `pipe` that a wgmma is still reading"}},
       {"result read in flight",
        "attention",
        {{"pv.wgmma_wait(1)", "pv.wgmma_wait(1)\n                acc = acc * 2.0"}},
        {{"SK", 129}},
        {"[async-use]: this reads the result of a wgmma that has not finished"}},
       {"staging rewritten",
        "gemm_hopper",
        {{"pv.tma_store_wait()", "pass"}},
        {{"N", 257}},
        {"[async-use]", "the TMA store that reads it can still be running", "item (0, 1)"}},
       {"nothing held",
        "gemm_hopper",
        {{"if step > 0:", "if step > 9:"}, {wait, wait + release}},
        {},
        {"[async-use]: this `release()` has no slot of `pipe`"}},
       {"slot used after release",
        "attention",
        {{"            top, total =", "            queries.release()\n            top, total ="}},
        {},
        {"[async-use]: this uses a slot of `queries` after its `release()`"}}});
}

TEST(Findings, OfDeadlocks) {
  const std::string wait = "            pv.wgmma_wait(0)\n";
  run({{"never released",
        "gemm_hopper",
        {{wait + "            pipe.release()\n", wait}},
        {},
        {"[deadlock]: the item ends with a slot of `pipe` still held"}},
       {"trip counts differ",
        "gemm_hopper",
        {{"fill in range(steps)", "fill in range(K // BK)"}},
        {},
        {"[deadlock]", "commits 0 slot(s)", "waits for 1 slot(s)"}},
       {"ring too short",
        "gemm_hopper",
        {{"Const[2, 3, 4, 6] = 3", "Const = 1"}},
        {{"K", 65}},
        {"[deadlock]: this waits for ever",
         "thread 0 of load in item (0, 0), fill=1 waits for a slot of `pipe` to be released",
         "thread 128 of math[0] in item (0, 0), step=1 waits for a slot of `pipe` to be "
         "committed"}},
       {"some warps",
        "transpose",
        {{"pv.sync()", "if warp < 4:\n            pv.sync()"}},
        {},
        {"[deadlock]", "a barrier that 128 of 256 threads have reached",
         "thread 128 has finished"}},
       {"some lanes",
        "transpose",
        {{"pv.sync()", "if lane < 4:\n            pv.sync()"}},
        {},
        {"[deadlock]: only some threads of a warp", "thread 4 does not get here"}},
       {"two barriers",
        "transpose",
        {{"pv.sync()",
          "if warp < 4:\n            pv.sync()\n        else:\n            pv.sync()"}},
        {},
        {"[deadlock]: threads wait for each other at different barriers"}}});
}

/// A kernel over x and y, each (M, 128), whose item for row i runs `body`.
std::string small_kernel(const std::string& contract, const std::string& body) {
  std::string source = R"(import pavo as pv
M = pv.dims("M")
@pv.kernel(warps=4)
def small(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    buffer = pv.shared(pv.f32, (128,))
    )" + contract + R"(
    for i in pv.grid(M, persistent=True):
        cols = pv.arange(128)
        row = pv.load(x[i, cols])
        )";
  for (const char letter : body) source += letter == '\n' ? "\n        " : std::string(1, letter);
  return source + "\n";
}

TEST(Findings, OfSmallKernels) {
  const std::string tagged = "pv.tag(x, lambda i, j: pv.Tag(j=j))\n    ";
  const std::string tail = "pv.tag(x, lambda i, j: pv.Tag(j=j) if j < 100 else pv.garbage)";
  const std::string largest =
      tagged + "pv.ensures(y, lambda i, j: [pv.Tag(j=c) for c in range(128)], over=\"max\")";
  const std::string top = "top = pv.max(row, axis=0)\n";
  struct Small {
    std::string contract;
    std::string body;
    std::string expected;
  };
  const std::vector<Small> cases = {
      {"", "pv.store(buffer, row)\npv.store(y[i, cols], pv.load(buffer))\npv.sync()",
       "any thread may handle any element"},
      {"", "pv.store(buffer, row)\npv.sync()\npv.store(y[i, cols], pv.load(buffer))\npv.sync()",
       "clean"},
      // The reduction's barriers are the compiler's, and do not stand in for the author's.
      {"",
       "pv.store(buffer, row)\n" + top +
           "pv.store(y[i, cols], pv.load(buffer[127 - cols]) + top)\npv.sync()",
       "[race]"},
      {"",
       "if i == 0:\n    pv.store(buffer, row)\npv.sync()\npv.store(y[i, cols], pv.load(buffer))",
       "which this item has not written"},
      {"", "pv.store(y[i, cols], row)\npv.store(y[i, cols], row)", "y[0, 0] is written twice"},
      {"", "pv.store(y[i, cols], row + pv.load(y[0, cols], mask=cols < i))",
       "items run in any order"},
      {tail, "pv.store(y[i, cols], row * 0.0)", "garbage reaches y[0, 100]"},
      {tail, "pv.store(y[i, cols], pv.where(cols < 100, row, 0.0))", "clean"},
      {tail, "pv.store(y[i, cols], pv.where(row > 0.0, 1.0, 0.0))",
       "garbage reaches this condition"},
      {"", "pv.store(y[i, cols], row / i)", "it is `x / 0`"},
      {"", "pv.store(y[i, cols], row / (i + 1))", "clean"},
      {tagged + "pv.ensures(y, lambda i, j: [pv.Tag(j=c) for c in range(0)])",
       "pv.store(y[i, cols], row)", "has the term {j=0}, which is not listed"},
      {largest, top + "pv.store(y[i, cols], pv.maximum(top, row))", "clean"},
      {largest,
       "top = pv.max(pv.where(cols > 0, row, -pv.inf), axis=0)\npv.store(y[i, cols], row - top)",
       "the maximum in y[0, 0] lacks the term {j=0}"},
      {tagged + "pv.ensures(y, lambda i, j: pv.Tag(j=j))",
       "pv.store(y[i, cols], row + pv.load(x[i, cols // 2]))", "{j=mixed}"},
      {tagged + "pv.ensures(y, lambda i, j: pv.Tag(j=j))",
       "pv.store(y[i, cols], pv.exp(row + pv.load(x[i, cols // 2])))",
       "the other operand at line"}};
  for (const Small& one : cases) {
    SCOPED_TRACE(one.body);
    const Compiled compiled = compile(small_kernel(one.contract, one.body), {}, {{"pv.max(", "j"}});
    expect_pieces(check(compiled, {.shape = {{"M", 2}}}), {one.expected});
  }
}

TEST(Findings, OfRawBarriers) {
  const std::string ring = R"(import pavo as pv
M = pv.dims("M")
@pv.kernel
def ring(x: pv.In[pv.f32, M, 128], y: pv.Out[pv.f32, M, 128]):
    buffer = pv.shared(pv.f32, (1, 128))
    full = pv.mbarrier(1)
    empty = pv.named_barrier(1, threads=256)
    for item in pv.grid(1):
        with pv.role("load", warps=4):
            for i in range(M):
                pv.tma_load(buffer, x.tile((i, 0), (1, 128)), barrier=full[0])
                full[0].arrive(bytes=512)
                empty[0].sync()
        with pv.role("store", warps=4):
            for j in range(M):
                full[0].wait(j)
                pv.store(y.tile((j, 0), (1, 128)), pv.load(buffer))
                empty[0].arrive()
)";
  const auto with = [&](const Pairs& edits) {
    return check(compile(ring, edits), {.shape = {{"M", 3}}});
  };
  expect_pieces(with({}), {"clean"});
  expect_pieces(with({{"wait(j)", "wait(0)"}}), {"[race]", "which round of its named barrier"});
  expect_pieces(with({{"bytes=512", "bytes=1024"}}),
                {"[deadlock]", "0 of 1 arrival(s) and 512 bytes"});
  expect_pieces(with({{"empty[0].sync()", "empty[0].arrive()"}}), {"[async-use]"});
}

TEST(Replay, RunsOnlyTheScheduledItemsOfAHugeLaunch) {
  const Witness huge{.shape = {{"M", 1 << 30}, {"N", 1 << 10}}};
  const Compiled compiled = sample("softmax");
  Options options{.schedule = {{(1 << 30) - 1}}};
  options.watched = {1, {(1 << 30) - 1, 1023}};
  expect_pieces(check(compiled, huge, options), {"clean"});
  options.watched = {1, {7, 0}};
  expect_pieces(check(compiled, huge, options), {"nothing writes y[7, 0]"});
  expect_pieces(check(compiled, huge, {.step_limit = 1000}), {"gave up"});
}

TEST(Replay, SkimsToAFaultAtTheEndOfALongLoop) {
  const Options limited{.values = false, .clusters = 1, .step_limit = 5'000'000};
  const auto late = [&](const char* kernel, const char* from, const char* to,
                        const NamedIntegers& shape) {
    return check(sample(kernel, {{from, to}}), {.shape = shape}, limited);
  };
  expect_pieces(late("matmul", "(j * BN, k)", "(j * BN, k % 1048576)", {{"K", 1048577}}),
                {"left is a[0, 1048576]", "right is b[0, 0]"});
  expect_pieces(
      late("gemm_staged", "(j * BN, ahead * BK)", "(j * BN, ahead % 2048 * BK)", {{"K", 65537}}),
      {"operand 1 is a[0, 65536]", "operand 2 is b[0, 0]"});
  expect_pieces(
      late("gemm_hopper", "(j * BN, fill * BK)", "(j * BN, fill % 1024 * BK)", {{"K", 65537}}),
      {"left is a[0, 65536]", "right is b[0, 0]"});
  expect_pieces(late("attention", "k[b, :, h // G].tile((fill", "k[b, :, h // G].tile((fill % 512",
                     {{"SK", 65537}}),
                {"disagree on `key`", "right is v[0, 65536, 0, 0]"});
}

TEST(Replay, RunsInFullIfSkimmingFindsNothing) {
  const Witness launch{.shape = {{"K", 5000}}};
  expect_pieces(check(sample("gemm_staged"), launch), {"clean"});
  expect_pieces(
      check(sample("matmul", {{"acc = pv.mma", "if k != 2048:\n                acc = pv.mma"}}),
            launch),
      {"lacks the term {m=0, k=2048, n=0}"});
  // The tile that the middle trips replace is not mistaken for the one before them.
  const Pairs kept = {
      {"        for k in", "        y = pv.zeros((BN, BK), pv.bf16)\n        for k in"},
      {"y = pv.load(b.tile((j * BN, k), (BN, BK)))", "pass"},
      {"y.T, acc)", "y.T, acc)\n            y = pv.load(b.tile((j * BN, k + BK), (BN, BK)))"}};
  expect_pieces(check(sample("matmul", kept), launch), {"lacks the term {m=0, k=0, n=0}"});
}

TEST(Replay, ReadsIntegerInputsFromTheWitness) {
  const Compiled compiled = sample("expert_matmul", {{"(rows >= 0) & (cols < K)", "cols < K"}});
  expect_pieces(check(compiled, {}), {"clean"});
  expect_pieces(check(compiled, {.inputs = {{"token", 0, {{{5}, -1}}}}}),
                {"[bounds]", "token[5] = -1"});
  expect_pieces(check(compiled, {.inputs = {{"token", 0, {{{5}, -2}}}}}),
                {"[usage]", "token[5] is -2"});
}

TEST(Findings, FollowTheWrongFieldBack) {
  const Compiled compiled = sample("expert_matmul", {{"w[expert[i]]", "w[expert[0]]"}});
  const Witness launch{.shape = {{"E", 2}, {"BLOCKS", 2}}, .inputs = {{"expert", 0, {{{1}, 1}}}}};
  expect_pieces(check(compiled, launch), {"has the wrong `expert`", "from w[0, 0, 0] {"});
}

TEST(Replay, TellsApartTheRowsOfABroadcastInput) {
  const Compiled compiled = sample("transpose");
  HostArguments host(compiled, {{"M", 3}, {"N", 5}});
  host.arguments.tensors[0].strides[0] = 0;
  const Options options{.check = true, .consumed = &compiled.consumed};
  expect_pieces(simulate(compiled.kernel, compiled.program, host.arguments, options), {"clean"});
  EXPECT_EQ(host.get("y", {4, 2}), host.get("x", {0, 4}));
}

/// The picture's title and origin, then a line a row: x is wrong, o right, and . untouched.
std::string drawn(const Compiled& compiled, const NamedIntegers& shape) {
  const Finding finding = check(compiled, {.shape = shape}).finding.value();
  const std::optional<Picture> picture =
      draw(compiled.kernel, compiled.program, compiled.consumed, finding);
  if (!picture) return "none";
  std::string lines = picture->title;
  for (const int64_t coordinate : picture->origin) lines += " " + std::to_string(coordinate);
  for (size_t i = 0; i < picture->cells.size(); ++i) {
    const Picture::Cell& cell = picture->cells[i];
    if (i % picture->columns == 0) lines += '\n';
    lines += cell.wrong ? 'x' : cell.thread >= 0 ? 'o' : '.';
  }
  return lines;
}

TEST(Pictures, ShowEveryWrongElementOfTheOperation) {
  EXPECT_EQ(
      drawn(sample("transpose", {{"tile[lane, r ^ lane]", "tile[lane, r]"}}), {{"M", 3}, {"N", 2}}),
      "y 0 0\noxx\noxx");
  EXPECT_EQ(drawn(sample("matmul", {{"y.T", "y"}, {"64] = 32", "64] = 64"}}),
                  {{"M", 2}, {"N", 3}, {"K", 3}}),
            "a 0 0\nxxx\nxxx");
  EXPECT_EQ(drawn(sample("transpose", {{"r < N and top * 32 + lane < M", "r < N and lane < 2"}}),
                  {{"M", 3}, {"N", 2}}),
            "y 0 0\noox\noox");
  EXPECT_EQ(drawn(sample("transpose", {{"        pv.sync()\n", ""}}), {{"M", 2}, {"N", 2}}),
            "tile 0 0\noo\nox");
  EXPECT_EQ(drawn(sample("softmax", {{"= 1024", "= 4"}, {"axis=0), mask=cols < N)", "axis=0))"}}),
                  {{"N", 3}}),
            "the elements accessed 0 0\nooox");
  const std::string assertion =
      drawn(sample("gemm_staged", {{"t.k // BK == step", "t.k < 2"}}), {{"K", 4}});
  EXPECT_EQ(assertion.substr(0, 23), "the operands 0 0\nooxxoo");
  EXPECT_EQ(drawn(sample("transpose", {{"pv.sync()", "if warp < 4:\n            pv.sync()"}}), {}),
            "none");
}

TEST(Multicast, PartnersStayInStepThoughASlotNeedsNoneOfThem) {
  const Pairs unshareable = {{"cluster=(2, 1)", "cluster=(3, 1)"}};
  const Pairs now_and_then = {
      {"pv.tma_load(slot.b, b.tile((j * BN, fill * BK), (BN, BK)), multicast=0)",
       "box = b.tile((j * BN, fill * BK), (BN, BK))\n"
       "                if fill == 0:\n"
       "                    pv.tma_load(slot.b, box, multicast=0)\n"
       "                else:\n"
       "                    pv.tma_load(slot.b, box)"}};
  for (const Pairs& edits : {unshareable, now_and_then}) {
    const Witness launch = {.shape = {{"M", 129}, {"N", 257}, {"K", 500}}};
    EXPECT_EQ(outcome(check(sample("gemm_hopper", edits), launch)), "clean");
  }
}

TEST(Unchecked, StillStopsAStrayAccess) {
  const Compiled compiled = sample("softmax", {{"axis=0), mask=cols < N)", "axis=0))"}});
  const HostArguments host(compiled, {{"M", 2}, {"N", 3}});
  const double padding = host.get("y", {0, 3});
  expect_pieces(simulate(compiled.kernel, compiled.program, host.arguments),
                {"[bounds]: this access is outside `y`"});
  EXPECT_EQ(host.get("y", {0, 3}), padding);
}

}  // namespace
}  // namespace pavo::sim::testing
