#include "optimizer/bandit.h"

#include <cmath>

namespace pavo::optimizer {
namespace {

// Standard deviations: of a weight before any timing, and of what the weights fail to explain.
constexpr double prior_spread = 0.06;
constexpr double own_noise = 0.04;
/// Of a whole earlier run, however many timings it has, so that it never outweighs this one.
constexpr double earlier_noise = 0.03;

using Matrix = std::vector<std::vector<double>>;

/// The lower triangle L with L Lᵀ equal to the matrix.
Matrix cholesky(Matrix matrix) {
  for (size_t i = 0; i < matrix.size(); ++i) {
    for (size_t j = 0; j <= i; ++j) {
      for (size_t k = 0; k < j; ++k) matrix[i][j] -= matrix[i][k] * matrix[j][k];
      matrix[i][j] = i == j ? std::sqrt(matrix[i][i]) : matrix[i][j] / matrix[j][j];
    }
  }
  return matrix;
}

}  // namespace

double sum_of(const Weights& weights, const std::vector<std::string>& arms) {
  double sum = 0;
  for (const std::string& arm : arms) {
    if (const auto found = weights.find(arm); found != weights.end()) sum += found->second;
  }
  return sum;
}

Bandit::Bandit(Weights prior) {
  const double precision = 1 / (prior_spread * prior_spread);
  for (const auto& [arm, weight] : prior) {
    const size_t position = positions_.size();
    positions_[arm] = position;
    earlier_.precision.emplace_back(prior.size())[position] = precision;
    earlier_.pull.push_back(precision * weight);
  }
}

void Bandit::add(Evidence& evidence, const std::vector<Observation>& run, double noise) const {
  // Taking out the run's means takes out its unknown factor.
  Matrix rows;
  std::vector<double> mean(positions_.size());
  for (const Observation& observation : run) {
    std::vector<double>& row = rows.emplace_back(positions_.size());
    for (const std::string& arm : observation.arms) {
      if (const auto found = positions_.find(arm); found != positions_.end())
        row[found->second] = 1;
    }
    for (size_t i = 0; i < row.size(); ++i) mean[i] += row[i] / static_cast<double>(run.size());
  }
  for (size_t n = 0; n < run.size(); ++n) {
    for (size_t i = 0; i < mean.size(); ++i) {
      const double weighted = (rows[n][i] - mean[i]) / (noise * noise);
      evidence.pull[i] += weighted * run[n].surprise;
      for (size_t j = 0; j <= i; ++j) evidence.precision[i][j] += weighted * (rows[n][j] - mean[j]);
    }
  }
}

void Bandit::learn_from_earlier(const std::vector<Observation>& run) {
  add(earlier_, run, earlier_noise * std::sqrt(static_cast<double>(run.size())));
}

Weights Bandit::weights(const std::vector<Observation>& current, Random* random) const {
  Evidence evidence = earlier_;
  add(evidence, current, own_noise);
  const Matrix lower = cholesky(evidence.precision);
  std::vector<double> x = evidence.pull;
  for (size_t i = 0; i < x.size(); ++i) {
    for (size_t k = 0; k < i; ++k) x[i] -= lower[i][k] * x[k];
    x[i] /= lower[i][i];
  }
  for (size_t i = x.size(); i-- > 0;) {
    if (random != nullptr) x[i] += random->normal();
    for (size_t k = i + 1; k < x.size(); ++k) x[i] -= lower[k][i] * x[k];
    x[i] /= lower[i][i];
  }
  Weights result;
  for (const auto& [arm, position] : positions_) result[arm] = x[position];
  return result;
}

}  // namespace pavo::optimizer
