// Overlap, formulas, dims, sizes and random inputs. tests/python has the guards as users meet them.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "base/text.h"
#include "front/front.h"
#include "runtime/overlap.h"
#include "runtime/plan.h"
#include "runtime/workload.h"

namespace pavo::runtime {
namespace {

TensorView view_at(int64_t address, DType dtype, const std::vector<int64_t>& shape,
                   const std::vector<int64_t>& strides = {}) {
  TensorView view = TensorView::dense(dtype, shape, false);
  std::copy(strides.begin(), strides.end(), view.strides.begin());
  view.data = reinterpret_cast<char*>(address);
  return view;
}

std::multiset<int64_t> every_byte(const TensorView& view) {
  std::multiset<int64_t> bytes;
  const int size = size_in_bytes(view.dtype);
  for (int64_t position = 0; position < view.element_count(); ++position) {
    int64_t address = view.address();
    for (int64_t axis = 0, rest = position; axis < view.rank; rest /= view.shape[axis++]) {
      address += rest % view.shape[axis] * view.strides[axis] * size;
    }
    for (int byte = 0; byte < size; ++byte) bytes.insert(address + byte);
  }
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  const auto draw = [&](int low, int high) { return low + int64_t(random() % (high - low + 1)); };
  const auto any_view = [&] {
    std::vector<int64_t> shape(draw(0, 3));
    std::vector<int64_t> strides(shape.size());
    for (int64_t& extent : shape) extent = draw(1, 4);
    for (int64_t& stride : strides) stride = draw(-12, 24);
    const DType dtype = std::array{DType::U8, DType::F16, DType::F32}[draw(0, 2)];
    return view_at(4096 + draw(0, 60), dtype, shape, strides);
  };
  int meetings = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const TensorView first = any_view();
    const TensorView second = any_view();
    const std::multiset<int64_t> ours = every_byte(first);
    const std::multiset<int64_t> theirs = every_byte(second);
    const bool meet =
        std::any_of(ours.begin(), ours.end(), [&](auto b) { return theirs.count(b); });
    const bool repeats = std::adjacent_find(ours.begin(), ours.end()) != ours.end();
    ASSERT_EQ(overlap(first, second), meet ? Overlap::Yes : Overlap::No) << trial;
    ASSERT_EQ(self_overlap(first), repeats ? Overlap::Yes : Overlap::No) << trial;
    meetings += meet ? 1 : 0;
  }
  EXPECT_GT(meetings, 300);
}

TEST(Overlap, DecidesHugeViews) {
  const int64_t rows = 2'000'000'000;
  const auto half = [&](int64_t column, int64_t stride) {
    return view_at(2 * column, DType::F16, {rows / 100, 100, 64}, {100 * stride, stride, 1});
  };
  EXPECT_EQ(overlap(half(0, 128), half(64, 128)), Overlap::No);
  EXPECT_EQ(overlap(half(0, 128), half(65, 128)), Overlap::Yes);
  EXPECT_EQ(overlap(half(0, 256), half(64, 384)), Overlap::No);
  EXPECT_EQ(self_overlap(view_at(0, DType::U8, {1000, 1000}, {1000, 1001})), Overlap::No);
  EXPECT_EQ(self_overlap(view_at(0, DType::U8, {1002, 1001}, {1000, 1001})), Overlap::Yes);
}

TEST(Formula, AgreesWithTheExpression) {
  const Expr a = Expr::variable("a");
  const Expr b = Expr::variable("b");
  for (const Expr& expr :
       {a / b, a % b, 3 * a * b * b - 2 * a + 1, min(a, b) - max(a, 2), select(a < b, a, pow2(b)),
        bit_and(a, b) + bit_or(a, b) * bit_xor(a, b), (equal(a, b) || a > 2) && !equal(b, 1)}) {
    const Formula formula(expr, {{a, 0}, {b, 1}});
    for (int64_t i = 0; i < 81; ++i) {
      const std::array<int64_t, 2> slots = {i / 9 - 4, i % 9 - 4};
      EXPECT_EQ(formula(slots), substitute(expr, {{a, slots[0]}, {b, slots[1]}}).value());
    }
  }
  const std::array<int64_t, 2> large = {int64_t{1} << 48, int64_t{1} << 31};
  EXPECT_EQ(Formula(a * b > 5, {{a, 0}, {b, 1}})(large), 1);
  EXPECT_EQ(Formula(a * b / (a + 1), {{a, 0}, {b, 1}})(large), large[1] - 1);
  EXPECT_THROW(Formula(a * b, {{a, 0}, {b, 1}})(large), ExprOverflow);
}

Contract contract_of(const std::string& parameters, const std::string& clause = "pass") {
  const std::string source = text(
      "import pavo as pv\nG, H = pv.dims('G', 'H')\nZ = pv.dims('Z', min=0)\n"
      "@pv.kernel\ndef k({}):\n    {}\n    for i in pv.grid(1):\n        pass\n",
      parameters, clause);
  return front::Module::from_text("k.py", source).build("k").contract;
}

template <typename Action>
void expect_refusal(const Action& action, const std::string& part) {
  try {
    action();
    ADD_FAILURE() << "not refused: " << part;
  } catch (const UserError& error) {
    EXPECT_NE(error.finding().message.find(part), std::string::npos) << error.what();
  }
}

TEST(Signature, SolvesDimsFromProductsAndSums) {
  const Contract contract =
      contract_of("x: pv.In[pv.u8, H * G + 1, 2 * H], y: pv.Out[pv.u8, G - 2, pv.cdiv(H, 2)]");
  const Signature signature(contract);
  const auto output_for = [&](const std::vector<int64_t>& shape) {
    Call call{{view_at(64, DType::U8, shape), std::nullopt}};
    signature.solve(call);
    return signature.shape_of(call, 1);
  };
  EXPECT_EQ(output_for({22, 6}), (std::vector<int64_t>{5, 2}));
  expect_refusal([&] { output_for({23, 6}); }, "axis 0 of `x` must have extent");
  expect_refusal([&] { output_for({4, 6}); }, "`y` would have a negative extent");
  expect_refusal([&] { output_for({2, int64_t{1} << 32}); },
                 "dim `H` must be from 1 to 2147483647");
}

TEST(Signature, AnEmptyAxisLeavesItsOtherFactorFree) {
  const Contract contract = contract_of("x: pv.In[pv.u8, Z, Z * G]");
  Call call{{view_at(0, DType::U8, {0, 0})}};
  Signature(contract).solve(call);
  EXPECT_EQ(Signature(contract).integers(call), (NamedIntegers{{"G", 1}, {"Z", 0}}));
}

TEST(Signature, ChecksSizesAndTmaLimits) {
  const Contract contract = contract_of("x: pv.In[pv.f32, G, H]");
  const Signature signature(contract);
  const Plan plan(signature, {.aligned_tensors = {0}, .tensor_maps = {{0, {8, 8}}}});
  const auto check = [&](int64_t rows, int64_t stride) {
    Call call{{view_at(64, DType::F32, {rows, 5}, {stride, 1})}};
    signature.solve(call);
    signature.check_memory(call);
    plan.check(call, [](int) { return false; });
    return call.tensors[0]->strides[0];
  };
  EXPECT_EQ(check(1, Interval::infinity), 8);
  EXPECT_EQ(check(2, 0), 0);
  expect_refusal([&] { check(3, Interval::infinity); }, "fewer than 2^48 bytes");
  expect_refusal([&] { check(2, -(int64_t{1} << 46)); }, "fewer than 2^48 bytes");
  expect_refusal([&] { check(2, int64_t{1} << 38); }, "below 2^40 bytes for TMA");
  expect_refusal([&] { check(2, -8); }, "a stride of -32 bytes");
}

std::vector<double> drawn(const std::string& condition) {
  const Contract contract = contract_of("t: pv.In[pv.i32, G]", text("pv.requires({})", condition));
  Workload workload{.dims = {{"G", 30}}};
  draw_missing_inputs(workload, Signature(contract), 0);
  std::vector<double> values;
  for (int i = 0; i < 30; ++i) values.push_back(workload.tensors[0]->at(i));
  return values;
}

TEST(Workload, IndicesMeetRequires) {
  const std::vector<double> rising = drawn("all(t[i] < t[i + 1] for i in range(G - 1))");
  EXPECT_EQ(std::adjacent_find(rising.begin(), rising.end(), std::greater_equal()), rising.end());
  const std::vector<double> bounded = drawn("all(3 <= t[i] < 6 for i in range(G))");
  EXPECT_EQ(std::set(bounded.begin(), bounded.end()), (std::set<double>{3, 4, 5}));
  expect_refusal([] { drawn("t[0] * t[0] == 2"); }, "cannot draw `t` at random");
}

}  // namespace
}  // namespace pavo::runtime
