// Which error fires, and where.
#include "front/fixture.h"
#include "syntax/marked.h"

namespace pavo::front {
namespace {

struct Row {
  std::string code;
  const char* words;
  FindingKind kind = FindingKind::Type;
  const char* top = "";
};

constexpr FindingKind type = FindingKind::Type;
constexpr FindingKind syntax = FindingKind::Syntax;
constexpr FindingKind resource = FindingKind::Resource;

void check(std::initializer_list<Row> rows, const std::function<std::string(const Row&)>& file) {
  for (const Row& row : rows) {
    expect_error_at_mark(file(row), row.kind, row.words,
                         [](const std::string& text) { build(text); });
  }
}
void check_in_grid(std::initializer_list<Row> rows) {
  check(rows, [](const Row& row) { return kernel_file(in_grid(row.code), row.top); });
}
void check_bodies(std::initializer_list<Row> rows) {
  check(rows, [](const Row& row) { return kernel_file(row.code, row.top); });
}

TEST(Errors, Syntax) {
  check_in_grid({
      {"$while i: pass", "`while` is not part", syntax},
      {"for k in range(4):\n    $break", "shorten the range", syntax},
      {"a = ${1: 2}", "no sets or dictionaries", syntax},
      {"a = 1 +$", "expected an expression", syntax},
      {"$t.T = 1", "cannot be assigned", syntax},
      {"pv.print($f'{i}')", "plain label", syntax},
      {"a = $99999999999999999999", "64 bits", syntax},
      {"pv.full(shape=(4,), $1)", "follows a named one", syntax},
      {"if False:\n    $raise ValueError", "`raise`", syntax},
  });
}

TEST(Errors, Names) {
  check_in_grid({
      {"a = $scael", "did you mean `scale`?"},
      {"a = $pv.lod(x)", "did you mean `load`?"},
      {"a = $zeros((4,))", "did you mean `pv.zeros`?"},
      {"a = $t.sum(0)", "call pv.sum"},
      {"a = $later\nlater = 1", "before it is assigned"},
      {"a = pv.load(s, maks=$True)", "did you mean `mask`?"},
      {"a = []\n$a.append(1)", "items + [x]"},
      {"$pv.sync", "does not call it"},
      {"a = $pv.f32(i)", "x.to(pv.f32)"},
      {"a = $C", "more than once", type, "C = 1\nC = 2"},
      {"a = $C", "more than once", type, "C = 1\nif __name__ == '__main__':\n    C = 2"},
      {"a = $C", "more than once", type, "C = 1\ndef f():\n    global C"},

      {"a = $min(1, 2)", "host code on line 3", type, "for min in range(3): pass"},
      {"a = A", "in terms of itself", type, "A = C\nC = $A"},
      {"a = $plain()", "@pv.inline", type, "def plain(): return 1"},
      {"a = $torch.pi", "kernel file named `torch`", type, "import torch"},
      {"a = C", "only inside a kernel", type, "C = $pv.zeros((4,))"},
      {"a = C", "only a kernel can check", type, "C = $M // (N - 1)"},
      {"a = $i + K", "in no tensor's shape", type, "K = pv.dims('K')"},
      {"a = K", "different minimums", type, "K = $pv.dims('M', min=0)"},
  });
}

TEST(Errors, Helpers) {
  const char* helper = "@pv.inline\ndef f(a, b=1): return a";
  check_in_grid({
      {"$f()", "not given `a`", type, helper},
      {"$f(1, 2, 3)", "too many", type, helper},
      {"$f(1, a=2)", "twice", type, helper},
      {"$f(1, c=2)", "no parameter `c`", type, helper},
      {"f(1)", "more than 32 deep", type, "@pv.inline\ndef f(a): return $f(a)"},
      {"f(i)", "cannot return", type, "@pv.inline\ndef f(a):\n    if a > 0:\n        $return 1"},
      {"f()", "`t` is not defined", type, "@pv.inline\ndef f(): return $t"},
      {"$assert B == 16, 'B is too wide'", "B is too wide"},
      {"$assert M > 4", "pv.requires"},
  });
}

TEST(Errors, TypesAndShapes) {
  check_in_grid({
      {"a = $t + t.T", "(32, 16) and (16, 32) do not broadcast"},
      {"a = $pv.mma(t, t)", "transpose the right one"},
      {"a = $pv.mma(t, t.T.to(pv.bf16))", "f32 and bf16"},
      {"a = $pv.mma(t, t.T, t)", "must be a tile f32[32, 32]"},
      {"a = $s + 1", "pv.load"},
      {"a = $t & 1", "bit operations"},
      {"a = pv.zeros($(M, 4))", "positive constants"},
      {"a = pv.arange($B / 2)", "compile time"},
      {"a = $pv.zeros((4096, 4096))", "too large", resource},
      {"a = pv.sum(t, axis=$2)", "has no axis 2"},
      {"a = pv.with_layout(t, $'(32:t1)')", "not a layout for a tile f32[32, 16]"},
      {"a = $t[i]", "pv.static_range"},
      {"a = $t[32]", "outside a length of 32"},
      {"a = $t[8:40]", "outside an axis of 32"},
      {"a = t[$::2]", "step"},
      {"$t[0] = 1", "cannot be changed in place"},
      {"if $t > 0: pass", "pv.where"},
      {"a = pv.where($t, 1, 2)", "must be a bool"},
      {"$a, b = 1, 2, 3", "cannot unpack a tuple of 3"},
      {"a = $B // 0", "by zero"},
      {"a = $1 << 63", "0 to 62"},
      {"a = $2 ** 62 * 4", "64 bits"},
      {"a = $i ** n", "constant exponent"},
      {"a = $pv.full((4,), 300, pv.u8)", "does not fit in u8"},
      {"for k in $range(M / 2): pass", "`/` gives a float"},
      {"for k in $pv.static_range(M): pass", "constant bounds"},
      {"for k in $pv.static_range(2 ** 40): pass", "too many to unroll", resource},
  });
}

TEST(Errors, Memory) {
  check_in_grid({
      {"$x[i, 0] = 1.0", "`x` is an input"},
      {"$z[i] = scale", "convert it with .to(pv.i32)"},
      {"$z[i] = 0.5", "holds i32"},
      {"$y[i, 0] = i", "convert it with .to(pv.f32)"},
      {"a = 0\nfor k in range(N):\n    $y[i, k] = a\n    a += 1", "convert it with .to(pv.f32)"},
      {"$y[i, 0] = t", "(32, 16), but the elements in memory have shape ()"},
      {"$pv.store(t, s)", "destinations come first"},
      {"a = $pv.load(x[i])", ".tile(origin, shape)"},
      {"a = $x[i, 0, 0]", "3 indices are too many"},
      {"a = $x[i / 2, 0]", "must be an integer"},
      {"a = $pv.load(x[i:n, 0])", "take a box"},
      {"a = $x[n:n]", "always empty"},
      {"a = $x.tile((0,), (4,))", "for every axis"},
      {"a = $pv.load(s, mask=t)", "must be a bool"},
      {"a = $pv.load(s, mask=t.T > 0)", "the mask has shape (16, 32)"},
      {"$pv.copy_async(s, x.tile((0, 0), (16, 32)))", "cannot copy f32[16, 32] to f32[32, 16]"},
      {"pv.tma_load($x.tile((0, 0), (32, 16)), s)", "destination comes first"},
      {"$pv.tma_load(s, x.tile((0, 0), (64, 64)).tile((0, i), (32, 16)))",
       "TMA can slice one axis, other than the last"},
      {"for k in range(N):\n    $continue", "directly in the grid loop", syntax},
      {"y[i, 0] = 1.0\n$if i > 3:\n    continue", "comes after the work"},
      {"pv.tma_load(s, x.tile((0, 0), (32, 16)), multicast=$1)", "no axis 1"},
      {"a = pv.wgmma(t, $t.T)", "shared memory"},
      {"a = pv.shared(pv.f32, (8, 8), swizzle=$16)", "32, 64 or 128"},
      {"bars = pv.mbarrier(2)\n$bars.wait(0)", "bars[0]"},
      {"gates = pv.named_barrier(1, threads=$48)", "multiple of 32"},
  });
}

TEST(Errors, ControlFlow) {
  check_in_grid({
      {"if i > 0:\n    a = 1\nb = $a", "only some paths"},
      {"a = t\nif i > 0:\n    a = t.T\nb = $a", "f32[16, 32] or a tile f32[32, 16]"},
      {"v = s[0]\nif i > 0:\n    v = s[1]\nb = $v", "choose the index"},
      {"v = $s[0] if i > 0 else s[1]", "choose the index"},
      {"for k in range(N):\n    a = k\nb = $a", "only inside the loop"},
      {"for k in range(N): pass\nb = $k", "only inside the loop"},
      {"v = s[0]\nfor k in range(N):\n    a = pv.load($v)\n    v = s[k]", "carry an index"},
      {"for k in range(N):\n    t = $t.to(pv.f16)", "f16[32, 16] after an iteration"},
      {"$for j in pv.grid(N): pass", "one grid loop"},
      {"n = $n + 1", "cannot pass values on"},
      {"a = $t + pv.thread_id()", "depends on pv.thread_id"},
      {"if pv.thread_id() == 0:\n    $pv.copy_wait(0)", "per-thread condition"},
      {"a = 0\nb = 0\nfor k in range(N):\n    c = $t + b\n    b = a\n    a = pv.thread_id()",
       "depends on pv.thread_id"},
      {"a = 0\nif pv.thread_id() > 3:\n    a = 1\nb = $t * a", "depends on pv.thread_id"},
      {"a = $t + pv.shuffle_xor(scale, 1)", "depends on pv.thread_id"},
  });
  check_bodies({
      {"$y[0, 0] = 1.0\nfor i in pv.grid(M): pass", "outside the grid loop"},
      {"a = $z[0]\nfor i in pv.grid(M): pass", "outside the grid loop"},
      {"for i in pv.grid(M): pass\n$pv.sync()", "after the grid loop"},
      {"for i in $pv.grid(ids[0]): pass", "known at launch"},
      {"for i in pv.grid(M, N, cluster=$(2,)): pass", "grid of 2 axes"},
      {"for $i, j in pv.grid(M): pass", "cannot unpack"},
      {"for i in pv.grid(M): pass\n$return 1", "returns nothing"},
  });
}

TEST(Errors, RolesAndPipes) {
  const std::string pipe = "p = pv.pipe(2, a=pv.shared(pv.f32, (32, 16)))\nfor i in pv.grid(M):\n";
  check_bodies({
      {pipe + "  with pv.role('a'): $p.acquire()", "no consumer"},
      {pipe + "  with pv.role('a'): $p.wait()", "no producer"},
      {pipe + "  with pv.role('a'): p.acquire()\n  with pv.role('b'): $p.commit()",
       "more than one"},
      {pipe + "  with pv.role('a', copies=2): $p.acquire()", "more than one producer"},
      {pipe + "  with pv.role('a'): b = $p.acquire().b", "its buffers are a"},
      {pipe + "  with pv.role('a'): pass\n  $with pv.role('a'): pass", "two roles"},
      {pipe + "  with pv.role('a'): b = 1\n  with pv.role('b'): c = $b", "only its warps"},
      {pipe + "  $pv.sync()\n  with pv.role('a'): pass", "move this into the role"},
      {pipe + "  if i > 0:\n    $with pv.role('a'): pass", "directly inside"},
      {pipe + "  with pv.role('a', registers=$100): pass", "multiple of 8", resource},
      {pipe + "  $with pv.role('a', warps=16, copies=3): pass", "48 warps", resource},
      {pipe + "  $with pv.role('a', copies=2, alternate=True): pass", "persistent=True"},
      {pipe + "  for k in range(N): $pv.pipe(2)", "before the grid loop"},
      {"s = pv.shared(pv.f32, (4,))\np = pv.pipe(2, a=s)\nfor i in pv.grid(M): a = $s[0]",
       "without a slot"},
      {"s = pv.shared(pv.f32, (4, 4))\nfor i in pv.grid(M, cluster=(2,)):\n"
       "  pv.tma_load($s, x.tile((0, 0), (4, 4)), multicast=0)",
       "pipe's slot"},
  });
}

TEST(Errors, Contracts) {
  const std::string grid = "\nfor i in pv.grid(M): pass";
  check_bodies({
      {"pv.tag($y, lambda i, j: pv.Tag(i=i))" + grid, "pv.In or pv.InOut"},
      {"pv.tag($x[0], lambda j: pv.Tag(j=j))" + grid, "whole"},
      {"pv.tag($x.T, lambda i, j: pv.Tag(j=j))" + grid, "whole"},
      {"pv.tag(x, $lambda i: pv.Tag(i=i))" + grid, "needs 2"},
      {"pv.tag(z, lambda i: 0)\npv.tag($z, lambda i: 1)" + grid, "already tagged"},
      {"$pv.tag(z, lambda i: i)" + grid, "expected a tag"},
      {"pv.tag(z, lambda i: pv.Tag(a=$scale))" + grid, "needs an integer"},
      {"pv.tag(z, lambda i: pv.Tag(a=$x[i, 0]))" + grid, "integers or bools"},
      {"pv.ensures($x, lambda i, j: 0)" + grid, "pv.Out or pv.InOut"},
      {"pv.ensures(z, $lambda i: [pv.Tag(i=i)])" + grid, "comprehension"},
      {"pv.ensures(z, lambda i: [pv.Tag(k=k) for k in range(N)], over=$'mean')" + grid, "\"max\""},
      {"pv.requires($scale > 1)" + grid, "only with 0"},
      {"$pv.requires(ids[k] > 0 for k in range(M))" + grid, "all(...)"},
      {"pv.requires($not all(ids[k] > 0 for k in range(M)))" + grid, "negated"},
      {"if M > 4:\n    $pv.requires(N > 4)" + grid, "run-time branch"},
  });
  check_in_grid({
      {"$pv.requires(N > 4)", "above the grid loop"},
      {"pv.tag($t, lambda i, j: 0)", "tags follow the data"},
      {"pv.assert_tags($lambda a: a.k == 0, t, t)", "needs 2"},
      {"$pv.assert_tags(lambda a, b: a.k == b.k, t, t.T)", "do not broadcast"},
  });
}

TEST(Errors, Signatures) {
  check(
      {
          {"$x", "needs a type"},
          {"x: $pv.In[M]", "a dtype, then"},
          {"x: $pv.In[pv.f32, M, 0]", "extent"},
          {"$x: pv.In[pv.f32, M * N]", "cannot work out"},
          {"$x: pv.In[pv.f32, M // 2]", "cannot work out the dim `M`"},
          {"x: pv.In[pv.f32, M], $M: pv.i32", "both a parameter and a dim"},
          {"$B: pv.Const", "-D B=VALUE"},
          {"B: pv.Const = $0.5", "integer or a bool"},
          {"n: pv.u8 = $256", "default"},
          {"n: $int", "not a parameter's type"},
      },
      [](const Row& row) {
        return text(
            "import pavo as pv\nM, N = pv.dims('M', 'N')\n@pv.kernel\ndef kernel({}):\n"
            "    for i in pv.grid(1): pass\n",
            row.code);
      });
  check(
      {
          {"@pv.kernel\ndef $kernel(): pass", "no grid loop"},
          {"C = 1\nfrom other import *\n@pv.kernel\ndef kernel(): $C", "more than once"},
          {"@pv.kernel($stages=2)\ndef kernel(): pass", "the options of a kernel"},
          {"@pv.kernel(warps=$'W')\ndef kernel(): pass", "not a pv.Const"},
          {"@pv.kernel(warps='W')\ndef $kernel(W: pv.Const = 64):\n  for i in pv.grid(1): pass",
           "64 warps", resource},
          {"@pv.kernel($**options)\ndef kernel(): pass", "name each argument", syntax},
          {"@pv.kernel(warps=64)\ndef $kernel():\n  for i in pv.grid(1): pass", "64 warps",
           resource},
          {"@pv.kernel\ndef kernel(): pass\n@pv.kernel\ndef $kernel(): pass", "two kernels"},
          {"@pv.kernel(warps=8)\ndef $kernel():\n for i in pv.grid(1):\n  with pv.role('a'): pass",
           "roles have 4"},
      },
      [](const Row& row) { return "import pavo as pv\n" + row.code; });
}

TEST(Errors, ExpansionIsBounded) {
  const char* doubling =
      "@pv.inline\ndef f(a, d):\n    return a if d == 0 else f(f(a, d - 1), d - 1)";
  try {
    build(kernel_file(in_grid("f(1, 30)"), doubling));
    ADD_FAILURE();
  } catch (const UserError& error) {
    EXPECT_EQ(error.finding().kind, resource) << error.what();
  }
}

}  // namespace
}  // namespace pavo::front
