// What source turns into.
#include <gtest/gtest.h>

#include "front/fixture.h"
#include "ir/tile_print.h"

namespace pavo::front {
namespace {

/// The printed IR without its values' numbers, so that a test need not count them.
std::string printed(const std::string& source) {
  std::string result;
  for (const char c : to_string(build(source))) {
    if (!result.ends_with('%') || c < '0' || c > '9') result += c;
  }
  return result;
}

struct Row {
  std::string code;
  /// Parts of the IR, in order. One that starts with `!` must be nowhere.
  std::vector<std::string> parts;
  const char* top = "";
};

void check(std::initializer_list<Row> rows, bool inside_grid = true) {
  for (const Row& row : rows) {
    const std::string ir =
        printed(kernel_file(inside_grid ? in_grid(row.code) : row.code, row.top));
    size_t at = 0;
    for (const std::string& part : row.parts) {
      const bool wanted = !part.starts_with('!');
      if (wanted) at = ir.find(part, at);
      EXPECT_TRUE(wanted ? at != std::string::npos : ir.find(part.substr(1)) == std::string::npos)
          << row.code << "\nshould give: " << part << "\n"
          << ir;
    }
  }
}

TEST(Ir, ConstantsFoldAsInPython) {
  const std::pair<const char*, const char*> table[] = {
      {"-7 // 2", "int = -4"},
      {"-7 % 3", "int = 2"},
      {"7 % -3", "int = -2"},
      {"2 ** 10 >> 3 | 1", "int = 129"},
      {"~5 & 0xFF ^ 0b11", "int = 249"},
      {"pv.cdiv(7, 2) * 10 + pv.cdiv(7, -2)", "int = 37"},
      {"3 / 2 + 2 ** -1", "f32 = 2"},
      {"-7.5 // 2", "f32 = -4"},
      {"int(-2.7) + abs(-5) + True", "int = 4"},
      {"min(4, 2, 3) + max((1, 9))", "int = 11"},
      {"len(t.shape) + t.shape[-1] + len(s)", "int = 50"},
      {"(0 or 5) + (2 and 3)", "int = 8"},
      {"1 < B <= 32 != 0", "bool = 1"},
      {"B in (8, 16) or FAST", "bool = 0"},
      {"h.dtype == pv.bf16 and t.shape == (32, 16)", "bool = 1"},
      {"[k * k for k in range(5) if k != 2][2]", "int = 9"},
      {"(*(1, 2), 3)[1:][-1]", "int = 3"},
      {"(lambda a, *b, c=4: a + b[1] + c)(1, 2, 3)", "int = 8"},
      {"math.ceil(math.log2(5))", "int = 3"},
      {"float('-inf')", "f32 = -inf"},
      {"M - M + (1 if M >= 1 else 2)", "int = 1"},
  };
  for (const auto& [source, value] : table) {
    check({{text("pv.print({})", source), {text("{}\n    print", value)}, "import math"}});
  }
}

TEST(Ir, Promotion) {
  const std::string half = "b = t.to(pv.bf16)\n";
  check({
      {half + "a = b * 0.1", {"bf16 = 0.10009765625", "a: bf16[32, 16] = mul"}},
      {half + "a = b * scale", {"a: f32[32, 16] = mul"}},
      {half + "a = b + t.to(pv.f16)", {"a: f32[32, 16] = add"}},
      {half + "a = b * (t > 0)", {"a: bf16[32, 16] = mul"}},
      {half + "a = pv.sum(b, -1, keepdims=True)", {"f32[32] = reduce add", "a: f32[32, 1]"}},
      {half + "a = pv.max(b)", {"f32[32] = reduce max", "f32 = reduce max", "a: bf16 = convert"}},
      {"a = -t.to(pv.f8e4m3)", {"a: f32[32, 16] = neg"}},
      {"a = ids[i] + 1", {"i32 = load", "int = convert", "a: int = add"}},
      {"a = pv.arange(16) / 2 + t", {"f32[16] = div", "f32[1, 16] =", "a: f32[32, 16] = add"}},
      {"a = pv.cumsum(t > 0, axis=1)", {"a: int[32, 16] = scan add"}},
      {"a = t ** 3", {"= mul", "a: f32[32, 16] = mul"}},
  });
}

TEST(Ir, LoopsCarryOnlyWhatIsRead) {
  check({
      {"a = 0\nfor k in range(N):\n    a += t\npv.print(a)",
       {"a: f32[32, 16] = for", "!int = add"}},
      {"a = 0\nfor k in range(N):\n    for j in range(2): y[i, k] = a\n    a += x[i, k]",
       {"a: f32 = for", "!convert"}},
      {"a = 0.0\nfor k in range(N):\n    a = h[k, 0]\npv.print(a)", {"a: bf16 = for"}},
      {"a, b = 0, 0\nfor k in range(N):\n    a, b = b, b + scale\npv.print(a)",
       {"a: f32, % b: f32 = for"}},
      {"a = (0, t)\nfor k in range(4):\n    a = (a[0] + k, a[1] * 2)\npv.print(*a)",
       {"int, %: f32[32, 16] = for"}},
      {"for k in range(N):\n    t = pv.load(s).T", {"    for range", "!yield"}},
      {"for k in range(N):\n    t = pv.load(s)\n    pv.print(t)", {"    for range", "!yield"}},
      {"for k in pv.static_range(2):\n    pv.print(t[k])", {"%[0, axis0]", "%[1, axis0]", "!for "}},
      {"a = 1\nif i > 0:\n    a = pv.load(s)\npv.print(a)",
       {"a: f32[32, 16] = if", "f32[32, 16] = 1"}},
      {"if FAST:\n    undefined()", {"!if "}},
  });
}

TEST(Ir, ConditionsShortCircuit) {
  check({
      {"a = i < N and x[0, i] > 0\npv.print(a)", {"a: bool = if", "load x", "} {"}},
      {"a = i >= N or x[0, i] > 0\npv.print(a)", {"a: bool = if", "} {", "load x"}},
      {"a = 0 < i < ids[i - 1]\npv.print(a)", {"= if", "load ids"}},
      {"a = M // n if n != 0 else 0\npv.print(a)", {"= if", "# the divisor", "} {"}},
      {"a = i < N and i > 2", {"a: bool = and", "!= if"}},
  });
}

TEST(Ir, Requires) {
  check({
      {"a = x[i + 1]", {"# the index on axis 0 of `x`"}},
      {"a = x[i, 0] + x[0][0]", {"!require"}},
      {"a = s.tile((i, 0), (8, 16))", {"int = 25", "# the start of this box on axis 0 of `s`"}},
      {"a = s[4:8][i, 0]", {"int = 4", "axis 0 of this part of `s`"}},
      {"a = i // n", {"# the divisor"}},
      {"a = i // 4 + i % M", {"!require"}},
      {"a = 1 << i", {"int = 63", "# the shift"}},
      {"for k in range(0, N, n): pass", {"# the loop's step"}},
      {"z[i] = i * N", {"2147483648", "converted to i32"}},
      {"z[i] = ids[i] * 2", {"!require"}},
      {"z[i] = pv.where(x[i, 0] > 0, i * N, 0)", {"converted to i32"}},
      {"a = 0\nfor k in range(N):\n    z[i] = a\n    a += ids[i]", {"!require"}},
  });
}

TEST(Ir, BoxesAreClippedToTheirViews) {
  check({
      {"a = pv.load(h[0].tile(16, 32))", {"a: bf16[32] = load h[%, %]\n"}},
      {"a = pv.load(h[0].tile(48, 32))", {"int = 64", "= less ", "load h[%, %] if", "!less_equal"}},
      {"a = pv.load(h[0, 8:24].tile(i, 4))", {"int = 8", "less_equal", "int = 24", "load h"}},
      {"a = pv.load(h[pv.arange(4)])", {"a: bf16[4, 64] = load h[%, %]\n"}},
      {"a = pv.load(x[i, pv.arange(16)], mask=t > 0)", {"a: f32[32, 16] = load x"}},
      {"a = pv.load(s.T)", {"int[16, 1]", "int[1, 32]", "a: f32[16, 32] = load s"}},
  });
}

TEST(Ir, Structure) {
  check({{"c = pv.arange(8) + ids[0]\nd = N // n\nfor i in pv.grid(d): pv.print(c)",
          {"# the divisor", "grid (N // n)", "arange", "load ids"}},
         {"p = pv.pipe(2, a=pv.shared(pv.f32, (8, 8)))\nfor i in pv.grid(M):\n"
          "  with pv.role('in', warps=1):\n"
          "    pv.tma_load(p.acquire().a, x.tile((i, 0), (8, 8)), multicast=0)\n"
          "  with pv.role('out', copies=2): p.wait()",
          {"9 warps", "p.a", "!multicast"}},
         {"a, b = f(), f()\nfor i in pv.grid(M): pass",
          {"shared s:", "shared s_2:"},
          "@pv.inline\ndef f():\n    s = pv.shared(pv.f32, 4)\n    return s"}},
        false);
  check({{"a = 0\nfor k in range(N):\n    b = a + 1\n    a = pv.thread_id()\nc = i + 1",
          {"k: int, % a: int per thread", "b: int per thread", "c: int ="}},
         {"bars = pv.mbarrier(2)\nbars[i].wait(1)", {"# the barrier's index", "bars[%]"}}});
}

TEST(Ir, Contracts) {
  const std::string grid = "\nfor i in pv.grid(M): pass";
  check(
      {
          {"pv.requires(n < N and all(ids[k] < n for k in range(1, M)))" + grid,
           {"requires N >= n + 1\n", "ids[k']", "for k' in range(1, M)"}},
          {"pv.requires(all(ids[a] != ids[b] for a in range(M) for b in range(a)))" + grid,
           {"for a' in range(0, M) for b' in range(0, a')"}},
          {"pv.tag(x, lambda M, n: pv.Tag(a=M) if n < ids[M] else pv.garbage)" + grid,
           {"tag x[M', n']: {a=M'} if", "; garbage if"}},
          {"pv.tag(z, lambda i: 0 if i == 0 else -pv.inf)" + grid, {": 0 if", "; -inf if"}},
          {"pv.ensures(z, lambda i: [pv.Tag(k=k) for k in range(1, N, 2)], over='max')" + grid,
           {"max of {k=", "2 * k'", "for k' in range(0, N // 2)"}},
      },
      false);
  check(
      {{"j = ids[i]\npv.assert_tags(lambda a: a.k == j + n, t)", {"assert_tags", "on %, %, %\n"}}});
}

}  // namespace
}  // namespace pavo::front
