// Breaks the lowered code of right kernels, as a faulty compiler would, to see that it is noticed.
#include <gtest/gtest.h>

#include "sim/damage.h"
#include "sim/support.h"

namespace pavo::sim::testing {
namespace {

Damage drop_fences(Fence::Kind kind) {
  return drop<Fence>([=](const Fence& fence) { return fence.kind == kind; });
}

/// Only the n-th of this scope, counted from 1, unless n is 0.
Damage drop_barriers(Barrier::Scope scope, int n = 0) {
  return [=](Program& program) {
    int seen = 0;
    edit<Barrier>(program.body, [&](Barrier& barrier) {
      return barrier.scope != scope || (++seen != n && n != 0);
    });
  };
}

void fix_parities(Program& program, int64_t parity) {
  const auto literal = static_cast<Reg>(program.registers.size());
  program.registers.push_back({DType::I32, literal, parity});
  change<MbarrierWait>([&](MbarrierWait& wait) { wait.parity = literal; })(program);
}

struct Case {
  const char* name;
  Damage damage;
  std::string expected;
};

void run(const Compiled& sound, const NamedIntegers& shape, const std::vector<Case>& cases) {
  ASSERT_EQ(outcome(check(sound, {.shape = shape})), "clean");
  for (const Case& one : cases) {
    Compiled broken = sound;
    one.damage(broken.program);
    const std::string actual = outcome(check(broken, {.shape = shape}));
    EXPECT_NE(actual.find(one.expected), std::string::npos) << one.name << " gives\n" << actual;
  }
}

TEST(LoweringFaults, InAWarpSpecialisedGemm) {
  using Scope = Barrier::Scope;
  run(sample("gemm_hopper"), {{"M", 9}, {"N", 9}, {"K", 260}},
      {{"no proxy fence", drop_fences(Fence::Kind::AsyncProxy),
        "with no proxy fence since the store"},
       {"no wgmma fence", drop_fences(Fence::Kind::WgmmaIssue), "[async-use]: no wgmma.fence"},
       {"no init fence", drop_fences(Fence::Kind::BarrierInit), "no fence has shown the cluster"},
       {"no first cluster barrier", drop_barriers(Scope::Cluster, 1), "before it is set up"},
       {"no last cluster barrier", drop_barriers(Scope::Cluster, 2),
        "can exit before this has reached"},
       {"one lane releases for all", drop_barriers(Scope::Warp),
        "nothing orders it with the wgmma"},
       {"no wait for the store",
        drop<WaitGroups>([](const WaitGroups& wait) { return wait.queue == Queue::TmaStore; }),
        "[async-use]: the block can exit while"},
       {"parity always 0", [](Program& program) { fix_parities(program, 0); },
        "this waits for ever"},
       {"parity always 1", [](Program& program) { fix_parities(program, 1); }, "[async-use]"},
       {"too many bytes", change<MbarrierExpect>([](MbarrierExpect& one) { one.bytes += 16; }),
        "lacks 0 of 1 arrival(s) and 32 bytes"},
       {"too few bytes", change<MbarrierExpect>([](MbarrierExpect& one) { one.bytes /= 2; }),
        "[deadlock]"},
       {"too few arrivals",
        change<MbarrierInit>([](MbarrierInit& init) { init.count = (init.count + 1) / 2; }),
        "this TMA load writes pipe"},
       {"TMA does not swizzle",
        [](Program& program) { program.launch.tensor_maps.at(0).swizzle = 0; }, "disagree on `k`"},
       {"misaligned box", change<TmaLoad>([](TmaLoad& load) { load.target.offset += 16; }),
        "aligned to 128 bytes"},
       {"stmatrix transposed",
        change<StoreMatrix>([](StoreMatrix& store) { store.transposed = true; }),
        "c[0, 1] should carry {m=0, n=1}"}});
}

TEST(LoweringFaults, InAPortableGemm) {
  run(sample("matmul"), {{"M", 64}, {"N", 64}, {"K", 96}},
      {{"no scratch barrier", drop_barriers(Barrier::Scope::Named, 1), "this is a bug in Pavo"},
       {"fragments swapped", change<Mma>([](Mma& mma) { std::swap(mma.right[0], mma.right[1]); }),
        "disagree on `k`"},
       {"results swapped", change<Mma>([](Mma& mma) { std::swap(mma.results[0], mma.results[2]); }),
        "has the wrong `m`"},
       {"misaligned ldmatrix",
        change<LoadMatrix>([](LoadMatrix& load) { load.address.offset += 2; }), "is misaligned"}});
}

TEST(LoweringFaults, InAReduction) {
  run(sample("softmax"), {{"N", 1024}},
      {{"wrong partner", change<Shuffle>([](Shuffle& shuffle) { shuffle.mask = 1; }),
        "repeats the term"}});
}

TEST(LoweringFaults, NoFenceBetweenLoadsAndTheRefill) {
  const Compiled compiled = compile(R"(import pavo as pv
M = pv.dims("M")
@pv.kernel
def copy(x: pv.In[pv.f32, M, 32], y: pv.Out[pv.f32, M, 32]):
    pipe = pv.pipe(1, rows=pv.shared(pv.f32, (32, 32)))
    for i in pv.grid(pv.cdiv(M, 32), persistent=True):
        with pv.role("load", warps=4):
            pv.tma_load(pipe.acquire().rows, x.tile((32 * i, 0), (32, 32)))
            pipe.commit()
        with pv.role("store", warps=4):
            rows = pv.load(pipe.wait().rows)
            pipe.release()
            pv.store(y.tile((32 * i, 0), (32, 32)), rows)
)");
  run(compiled, {{"M", 33}},
      {{"no fence", drop_fences(Fence::Kind::AsyncProxy),
        "no proxy fence since the load that reads"}});
}

}  // namespace
}  // namespace pavo::sim::testing
