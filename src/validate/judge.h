// Decides whether a candidate may replace the original, and how fast it is. In order: it has the
// same contract, it is proved, it gives the original's outputs, and its time is possible.
#pragma once

#include <list>
#include <memory>

#include "base/random.h"
#include "search/estimate.h"
#include "validate/messages.h"
#include "validate/trial.h"

namespace pavo::validation {

/// A fault on the GPU spoils the process, so a Judge belongs in a worker.
class Judge {
 public:
  /// Throws a UserError if the original is refuted or cannot run.
  explicit Judge(Task task);

  /// Throws a DeviceError, after which it must not be used again.
  Result judge(const Job& job);

 private:
  struct Rejection {
    Outcome outcome;
    std::string message;
  };

  front::Module module_of(const std::string& source) const;
  /// Of a kernel with the original's contract and verdict. Throws a Rejection or a UserError.
  std::unique_ptr<pipeline::Kernel> proved(const std::string& source, bool is_step);
  std::list<Trial> trials_for(pipeline::Kernel& candidate, const Job& job);
  void test_and_time(pipeline::Kernel& candidate, const Job& job, Result& result);
  void check_new_defaults(pipeline::Kernel& candidate, uint64_t seed);
  void describe(pipeline::Kernel& candidate, Result& result) const;
  void check_plausible(const pipeline::Kernel& candidate, const Result& result) const;

  Task task_;
  runtime::Device device_;
  std::unique_ptr<pipeline::Kernel> original_;
  const Target* target_ = nullptr;
  runtime::Workload workload_;  ///< With the inputs that were given, and no others.
  NamedIntegers integers_;
  search::Peaks peaks_;
};

/// Serves the jobs on standard input until it ends. Returns the exit status.
int serve_jobs();

}  // namespace pavo::validation
