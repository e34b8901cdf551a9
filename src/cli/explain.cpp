// `pavo explain`: what a kind of finding means, with a kernel that has one and the edit that
// mends it.
#include "base/text.h"
#include "cli/options.h"
#include "front/suggest.h"

namespace pavo::cli {
namespace {

struct Explanation {
  FindingKind kind;
  std::string_view summary;
  std::string_view meaning;
  std::string_view wrong;
  /// The right kernel is the wrong one with `fix` in place of `fault`.
  std::string_view fault;
  std::string_view fix;
};

constexpr std::string_view preamble = "import pavo as pv\n\nN = pv.dims(\"N\")\n\n";

constexpr Explanation explanations[] = {
    {FindingKind::TagMismatch, "the wrong elements meet, or reach an output",
     R"(Tags follow each element from the input that it came from. Two elements that a matrix
product multiplies must agree on every field that both have, and pv.assert_tags and
pv.ensures must hold. Look for a wrong origin, a missing transpose or a stale stage.)",
     R"(@pv.kernel
def reverse(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    pv.tag(x, lambda i: pv.Tag(source=i))
    pv.ensures(y, lambda i: pv.Tag(source=N - 1 - i))
    for i in pv.grid(N):
        y[i] = x[i]
)",
     "x[i]\n", "x[N - 1 - i]\n"},

    {FindingKind::Coverage, "an output or a term of a sum is missing, extra or repeated",
     R"(Every element of a pv.Out is written exactly once, and a sum that pv.ensures lists has
exactly those terms. Look for a trip count that drops the tail, tiles that overlap, or
padding that joins a sum.)",
     R"(@pv.kernel
def copy(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N]):
    for i in pv.grid(N // 128):
        pv.store(y.tile(i * 128, 128), pv.load(x.tile(i * 128, 128)))
)",
     "N // 128", "pv.cdiv(N, 128)"},

    {FindingKind::Bounds, "an index leaves its tensor or buffer",
     R"(Every unmasked index must be in bounds at every shape. Mask the tail, take a box with
.tile, which clips, or state what an index tensor holds with pv.requires.)",
     R"(@pv.kernel
def clear(y: pv.Out[pv.f32, N]):
    for i in pv.grid(pv.cdiv(N, 128)):
        at = i * 128 + pv.arange(128)
        pv.store(y[at], 0.0)
)",
     "0.0)", "0.0, mask=at < N)"},

    {FindingKind::Uninitialized, "memory that nothing wrote, or garbage, affects the result",
     R"(Shared memory starts each item uninitialised, and pv.garbage and NaN spread through all
arithmetic: 0 * garbage is garbage. Only pv.where and masks drop them.)",
     R"(@pv.kernel
def head(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], length: pv.i32):
    pv.tag(x, lambda i: pv.Tag(i=i) if i < length else pv.garbage)
    for i in pv.grid(pv.cdiv(N, 128)):
        valid = i * 128 + pv.arange(128) < length
        values = pv.load(x.tile(i * 128, 128))
        pv.store(y.tile(i * 128, 128), values * valid)
)",
     "values * valid", "pv.where(valid, values, 0.0)"},

    {FindingKind::Race, "two accesses to one place, one a write, are not ordered",
     R"(Warps, roles, blocks and a persistent block's successive items run in no order unless a
barrier or a pipe gives one. Any thread may handle any element of a tile, so pv.sync()
belongs between writing a buffer and reading it, and before writing it again.)",
     R"(@pv.kernel(warps=4)
def mirror(x: pv.In[pv.f32, N, 128], y: pv.Out[pv.f32, N, 128]):
    row = pv.shared(pv.f32, 128)
    for i in pv.grid(N, persistent=True):
        t = pv.thread_id()
        row[t] = x[i, t]
        pv.sync()
        y[i, t] = row[127 - t]
)",
     "row[127 - t]\n", "row[127 - t]\n        pv.sync()  # before the next item writes the row\n"},

    {FindingKind::AsyncUse, "something is used while an unfinished instruction holds it",
     R"(A copy, a TMA store or a wgmma holds its memory and registers until a wait retires it, and
a pipe's slot may be touched only while it is held. Check each wait's count, and that a
slot is released after the wgmma that reads it has retired.)",
     R"(@pv.kernel
def copy(x: pv.In[pv.f32, N, 512], y: pv.Out[pv.f32, N, 512]):
    row = pv.shared(pv.f32, 512)
    for i in pv.grid(N):
        pv.copy_async(row, x[i])
        pv.copy_commit()
        pv.copy_wait(1)
        pv.sync()
        pv.store(y[i], pv.load(row))
)",
     "copy_wait(1)", "copy_wait(0)"},

    {FindingKind::Deadlock, "threads can wait for ever",
     R"(Every thread of a role copy must reach each pv.sync(), and within an item a pipe must be
acquired, committed, waited for and released equally often, with enough stages for the
slots that are held at once. Check that the roles agree on their trip counts.)",
     R"(@pv.kernel
def copy(x: pv.In[pv.f32, N, 8, 32], y: pv.Out[pv.f32, N, 8, 32]):
    pipe = pv.pipe(2, rows=pv.shared(pv.f32, (8, 32)))
    for i in pv.grid(N, persistent=True):
        with pv.role("load", warps=1):
            pv.tma_load(pipe.acquire().rows, x[i])
            pipe.commit()
        with pv.role("store", warps=1):
            pv.store(y[i], pv.load(pipe.wait().rows))
)",
     "wait().rows))\n", "wait().rows))\n            pipe.release()\n"},

    {FindingKind::Arithmetic, "an integer operation is undefined for some launch",
     R"(A divisor must not be 0, a shift is from 0 to 62, a loop's step is positive, and an index
that is converted to a narrow type must fit it. Guard the operation, or rule the case
out with pv.requires.)",
     R"(@pv.kernel
def repeat(x: pv.In[pv.f32, N], y: pv.Out[pv.f32, N], period: pv.i32):
    pv.requires(period >= 0)
    for i in pv.grid(N):
        y[i] = x[i % period]
)",
     ">= 0", ">= 1"},

    {FindingKind::Vacuous, "an invariant could never fail, or the kernel could never run",
     R"(A pv.requires that no launch meets, or an assertion on a field that nothing carries, would
make any kernel pass. It is usually a misspelt field or a reversed comparison.)",
     R"(@pv.kernel
def copy(x: pv.In[pv.f32, N, 128], y: pv.Out[pv.f32, N, 128]):
    pv.tag(x, lambda i, j: pv.Tag(row=i, col=j))
    for i in pv.grid(N):
        values = pv.load(x[i])
        pv.assert_tags(lambda t: t.rows == i, values)
        pv.store(y[i], values)
)",
     "t.rows", "t.row"},

    {FindingKind::Resource, "the kernel does not fit the chip",
     R"(Shared memory, registers, warps and clusters are limited, and a target may lack an
instruction. Advice under this name is about speed only, and leaves the verdict alone.)",
     R"(@pv.kernel
def copy(x: pv.In[pv.f32, N, 1024], y: pv.Out[pv.f32, N, 1024], STAGES: pv.Const = 64):
    ring = pv.shared(pv.f32, (STAGES, 1024))
    for i in pv.grid(N):
        pv.store(ring[i % STAGES], pv.load(x[i]))
        pv.sync()
        pv.store(y[i], pv.load(ring[i % STAGES]))
)",
     "= 64", "= 4"},

    {FindingKind::Type, "a name, dtype or shape does not suit its use",
     R"(Tiles have constant shapes and broadcast as in NumPy. A view must be loaded before
arithmetic, and a store does not convert between integers and floats by itself.)",
     R"(@pv.kernel
def centre(x: pv.In[pv.f32, N, 16, 64], y: pv.Out[pv.f32, N, 16, 64]):
    for i in pv.grid(N):
        values = pv.load(x[i])
        pv.store(y[i], values - pv.max(values, axis=1))
)",
     "axis=1", "axis=1, keepdims=True"},

    {FindingKind::Syntax, "the file is not Python, or a kernel uses Python that Pavo lacks",
     R"(Host code may be any Python. Kernels and helpers have no while, break, continue, try,
classes or dictionaries.)",
     R"(@pv.kernel
def clear(y: pv.Out[pv.f32, N]):
    for block in pv.grid(1):
        i = 0
        while i < N:
            y[i] = 0.0
            i += 1
)",
     "i = 0\n        while i < N:\n            y[i] = 0.0\n            i += 1",
     "for i in range(N):\n            y[i] = 0.0"},

    {FindingKind::Usage, "a flag, a file or a launch's argument is wrong",
     R"(The kernel itself may be right. The message names the argument and the rule that it breaks.

    pavo check matmul.py -D BLOCK=64    # wrong: matmul has no pv.Const of that name
    pavo check matmul.py -D BM=64       # right)"},
};

std::string listing(std::string_view title, std::string_view kernel) {
  std::string result = text("\n{}:\n\n", title);
  for (const char c : text("{}{}", preamble, kernel)) {
    if (result.ends_with('\n') && c != '\n') result += "    ";
    result += c;
  }
  return result;
}

std::string page(const Explanation& entry) {
  const std::string prose = text("{}: {}\n\n{}\n", name(entry.kind), entry.summary, entry.meaning);
  if (entry.wrong.empty()) return prose;
  std::string right(entry.wrong);
  right.replace(right.rfind(entry.fault), entry.fault.size(), entry.fix);
  return prose + listing("Wrong", entry.wrong) + listing("Right", right);
}

}  // namespace

int explain(const Options& options) {
  std::vector<std::string> kinds;
  std::string index;
  for (const Explanation& entry : explanations) {
    kinds.emplace_back(name(entry.kind));
    index += text("{:<15}{}\n", kinds.back(), entry.summary);
    if (kinds.back() != options.topic) continue;
    print(page(entry));
    return 0;
  }
  if (!options.topic.empty()) {
    throw UserError(FindingKind::Usage, {}, text("there is no kind of finding `{}`", options.topic),
                    front::suggest(options.topic, kinds, "there are " + join(kinds)));
  }
  print(index);
  return 0;
}

}  // namespace pavo::cli
