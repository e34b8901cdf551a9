// What the optimiser and its workers tell each other, a line of JSON at a time. A worker reads one
// Task, and then answers each Job with a Result.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "front/interface.h"
#include "sim/simulate.h"

namespace pavo::validation {

/// What is being optimised.
struct Task {
  std::string path;
  std::string source;
  std::string kernel;
  front::Constants given;  ///< The generics, and the constants that may not change.
  std::string target;      ///< Empty for the device's own.
  std::string device;      ///< As `--device` takes it.
  NamedIntegers dims;
  std::vector<sim::Scalar> scalars;
  std::map<std::string, std::string> inputs;  ///< The path of a `.npy` file, by tensor.
  /// Absolute paths of all that a worker reads. On another machine they lie under `root`.
  std::vector<std::string> files;
  std::string root;
  int seconds_limit = 0;  ///< Of one job, without the time that it waits for the GPU.
};

struct Job {
  int64_t id = 0;
  std::string source;
  /// The file after each step that led to `source`. Each is proved by itself.
  std::vector<std::string> steps;
  uint64_t seed = 0;
  /// A winner: it gets more tests, and is timed for longer, in turns with the original.
  bool is_final = false;
};

/// In the order in which a candidate can fail.
enum class Outcome : uint8_t {
  Pending,
  NoCode,
  Forbidden,  ///< It has code that would run on import, or that the front end skips.
  Invalid,
  Contract,
  Refuted,
  Undecided,
  FallsBack,
  Crashed,
  TimedOut,
  Wrong,
  Implausible,
  Passed,
};

/// The stable name in archives and reports, such as "refuted".
std::string_view name(Outcome outcome);
std::optional<Outcome> outcome_named(std::string_view name);
/// Of a candidate that the front end or the prover rejects with this.
Outcome outcome_of(const Finding& finding);

struct Result {
  int64_t id = 0;
  Outcome outcome = Outcome::Pending;
  /// Why it failed, exactly as `pavo check` would put it. For an original that passed, a warning.
  std::string message;
  int failed_step = -1;  ///< Into `Job::steps`, if it was one of those that failed.
  double microseconds = 0;
  double original_microseconds = 0;  ///< For a final job.
  double roofline_microseconds = 0;
  std::vector<std::string> symptoms;  ///< As recipes name them.
  std::string advice;                 ///< The same in full.
  std::string card;                   ///< Empty on the simulator, where times are estimates.
  std::string target;
  /// The worker cannot run the task at all, and `message` says why.
  bool is_fatal = false;
  /// The signal that ended the worker, or its exit status, if that is all that is known.
  std::optional<int> death;
};

std::string to_line(const Task& task);
std::string to_line(const Job& job);
std::string to_line(const Result& result);
/// These throw a UserError, as for a task from another build of Pavo.
Task parse_task(const std::string& line);
Job parse_job(const std::string& line);
Result parse_result(const std::string& line);

}  // namespace pavo::validation
