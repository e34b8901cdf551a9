// The sample kernels give the right numbers, and a checked run finds nothing wrong with them.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "sim/support.h"

namespace pavo::sim::testing {
namespace {

using Row = std::vector<double>;

/// Runs the kernel without checks, for its results, and then with them.
void run(const Compiled& compiled, const HostArguments& host) {
  const Options checked{.check = true, .consumed = &compiled.consumed, .values = false};
  ASSERT_EQ(outcome(simulate(compiled.kernel, compiled.program, host.arguments, checked)), "clean");
  ASSERT_EQ(outcome(simulate(compiled.kernel, compiled.program, host.arguments)), "clean");
}

Row row_of(const HostArguments& host, const std::string& tensor, std::vector<int64_t> index,
           int64_t length) {
  Row row;
  for (index.push_back(0); index.back() < length; ++index.back()) {
    row.push_back(host.get(tensor, index));
  }
  return row;
}

double dot(const Row& a, const Row& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

Row softmax(Row row) {
  const double top = *std::max_element(row.begin(), row.end());
  double total = 0;
  for (double& value : row) total += value = std::exp(value - top);
  for (double& value : row) value /= total;
  return row;
}

/// Half a unit in the last place of a bf16, and a little for the sum in F32.
double bf16_error(double value) { return std::abs(value) / 256 + 1e-5; }

struct Gemm {
  const char* name;
  int64_t m;
  int64_t n;
  int64_t k;
  Variant variant = Variant::General;
};

TEST(Samples, GemmsRoundTheExactProductToBf16) {
  const std::vector<Gemm> cases = {
      {"matmul", 1, 1, 1},
      {"matmul", 70, 131, 45},
      {"matmul", 72, 64, 72, Variant::Aligned},
      {"gemm_staged", 1, 1, 1},
      {"gemm_staged", 130, 37, 133},
      {"gemm_hopper", 1, 1, 1},
      {"gemm_hopper", 131, 259, 67},
      {"gemm_hopper", 1800, 9, 200},  // Eight units of work on three clusters.
      {"gemm_hopper", 24, 40, 72, Variant::Aligned}};
  for (const auto& [name, m, n, k, variant] : cases) {
    SCOPED_TRACE(std::string(name) + " with M=" + std::to_string(m));
    const Compiled compiled = sample(name, {}, variant);
    const HostArguments host(compiled, {{"M", m}, {"N", n}, {"K", k}});
    run(compiled, host);
    std::vector<Row> columns;
    for (int64_t j = 0; j < n; ++j) columns.push_back(row_of(host, "b", {j}, k));
    for (int64_t i = 0; i < m; ++i) {
      const Row row = row_of(host, "a", {i}, k);
      for (int64_t j = 0; j < n; ++j) {
        const double exact = dot(row, columns[j]);
        ASSERT_NEAR(host.get("c", {i, j}), exact, bf16_error(exact)) << i << ", " << j;
      }
    }
  }
}

TEST(Samples, Softmax) {
  for (const auto& [n, variant] : {std::pair{1, Variant::General}, std::pair{777, Variant::General},
                                   std::pair{1024, Variant::Aligned}}) {
    const Compiled compiled = sample("softmax", {}, variant);
    const HostArguments host(compiled, {{"M", 3}, {"N", n}});
    run(compiled, host);
    for (int64_t i = 0; i < 3; ++i) {
      const Row exact = softmax(row_of(host, "x", {i}, n));
      for (int64_t j = 0; j < n; ++j) ASSERT_NEAR(host.get("y", {i, j}), exact[j], exact[j] * 1e-5);
    }
  }
}

TEST(Samples, Transpose) {
  const Compiled compiled = sample("transpose");
  for (const auto& [m, n] : {std::pair{1, 1}, std::pair{45, 70}}) {
    const HostArguments host(compiled, {{"M", m}, {"N", n}});
    run(compiled, host);
    for (int64_t i = 0; i < m; ++i) {
      for (int64_t j = 0; j < n; ++j) ASSERT_EQ(host.get("y", {j, i}), host.get("x", {i, j}));
    }
  }
}

TEST(Samples, ExpertMatmul) {
  const Compiled compiled = sample("expert_matmul");
  for (const auto& [n, k, blocks] : {std::array{1, 1, 1}, std::array{67, 70, 2}}) {
    HostArguments host(compiled, {{"T", 5}, {"E", 3}, {"N", n}, {"K", k}, {"BLOCKS", blocks}});
    const auto token = [](int64_t r) { return r * 7 % 6 - 1; };
    const auto expert = [](int64_t r) { return 2 - r / 64; };
    for (int64_t r = 0; r < blocks * 64; ++r) {
      host.set("token", {r}, static_cast<double>(token(r)));
      host.set("expert", {r / 64}, static_cast<double>(expert(r)));
    }
    run(compiled, host);
    for (int64_t r = 0; r < blocks * 64; ++r) {
      const Row row = token(r) < 0 ? Row(k) : row_of(host, "x", {token(r)}, k);
      for (int64_t j = 0; j < n; ++j) {
        const double exact = dot(row, row_of(host, "w", {expert(r), j}, k));
        ASSERT_NEAR(host.get("y", {r, j}), exact, bf16_error(exact));
      }
    }
  }
}

TEST(Samples, Attention) {
  constexpr int64_t depth = 128;
  const Compiled compiled = sample("attention");
  for (const auto& [queries, keys, heads] :
       {std::array{1, 1, 1}, std::array{131, 270, 1}, std::array{5, 7, 4}}) {
    HostArguments host(compiled, {{"B", 1}, {"SQ", queries}, {"SK", keys}, {"H", heads}, {"G", 2}});
    const double scale = host.arguments.scalars[0].real = 0.25;
    run(compiled, host);
    for (int64_t h = 0; h < 2 * heads; ++h) {
      std::vector<Row> key_rows;
      std::vector<Row> value_columns(depth);
      for (int64_t j = 0; j < keys; ++j) {
        key_rows.push_back(row_of(host, "k", {0, j, h / 2}, depth));
        for (int64_t d = 0; d < depth; ++d)
          value_columns[d].push_back(host.get("v", {0, j, h / 2, d}));
      }
      for (int64_t i = 0; i < queries; i += 2) {
        const Row query = row_of(host, "q", {0, i, h}, depth);
        Row scores;
        for (int64_t j = 0; j <= i + keys - queries; ++j)
          scores.push_back(scale * dot(query, key_rows[j]));
        const Row weights = softmax(scores);
        for (int64_t d = 0; d < depth; ++d) {
          ASSERT_NEAR(host.get("o", {0, i, h, d}), dot(weights, value_columns[d]), 0.006);
        }
      }
    }
  }
}

}  // namespace
}  // namespace pavo::sim::testing
