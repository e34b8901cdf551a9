// What every part of the simulator knows about one launch, and how any of them reports a fault.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/interruption.h"
#include "sim/code.h"
#include "sim/scope.h"
#include "sim/simulate.h"
#include "sim/survey.h"
#include "sim/tensor_memory.h"
#include "sim/warp.h"

namespace pavo::sim {

/// Where in the launch a thread did something.
struct Place {
  OpId op = absent;
  int rank = 0;
  int thread = absent;
  std::vector<int64_t> item;
  std::vector<std::pair<OpId, int64_t>> loops;  ///< Each tile::For and its variable's value.
};

/// A finding, less what the place says.
struct Problem {
  FindingKind kind = FindingKind::Bounds;
  std::string message;
  std::string hint;
  std::vector<Note> trail;
  Index element;
};

/// Thrown to end a run.
struct Fault {
  Finding finding;
};
struct GaveUp {};

/// One copy of a role, or the whole block if there are no roles.
struct RoleCopy {
  OpId role = absent;
  int copy = 0;
  int first_warp = 0;
  int warps = 0;
  std::string name;  ///< Such as "math[0]".
};

class Run {
 public:
  Run(const tile::Kernel& kernel, const thread::Program& program, const Arguments& arguments,
      const Options& options);

  const tile::Kernel& kernel;
  const thread::Program& program;
  const Arguments& arguments;
  const Options& options;
  const std::vector<Step> code;
  Scope scope;
  std::vector<TensorMemory> tensors;
  int64_t clusters = 0;  ///< In the launch.
  int64_t units = 1;     ///< Of work, that the run will do.
  int64_t steps = 0;
  Survey* survey = nullptr;
  bool may_skim = false;
  /// Some trips were skimmed, so values may lack fields and terms that they would have had.
  bool skimmed = false;

  /// Whether the warp is at the operation under survey, whose faults of this kind are to be marked
  /// and not thrown.
  bool surveys(const Warp& warp, FindingKind kind) const {
    return survey != nullptr && survey->finding.kind == kind && is_at_survey(warp);
  }

  /// Throws GaveUp past the step limit.
  void spend(int64_t cost) {
    constexpr int steps_between_checks = 1 << 12;
    if (steps % steps_between_checks + cost >= steps_between_checks) check_interruption();
    steps += cost;
    if (options.step_limit > 0 && steps > options.step_limit) throw GaveUp();
  }

  /// Ends a run that has no step limit and would take hours, judging by the `done` of its `all`
  /// like parts that have run since the step `start`.
  void forecast(int64_t start, int64_t done, double all) const;

  DType dtype(Reg reg) const { return program.registers[reg].dtype; }
  int warps_per_block() const { return program.launch.threads / warp_size; }
  int warps_per_cluster() const { return warps_per_block() * program.launch.cluster; }
  const RoleCopy& role_copy(int warp_index) const { return role_copies_[warp_index]; }
  template <typename Kind>
  const Kind* op_as(OpId op) const {
    return op == absent ? nullptr : kernel.op(op).as<Kind>();
  }
  template <typename Kind>
  bool uses() const {
    for (const Step& step : code) {
      if (step.instruction->as<Kind>() != nullptr) return true;
    }
    return false;
  }

  /// The index of the allocation that holds a byte of shared memory, or absent.
  int allocation_at(int64_t address) const {
    const uint64_t grain = static_cast<uint64_t>(address) >> grain_bits_;
    return grain < owners_.size() ? owners_[grain] : absent;
  }
  int mbarriers_per_block() const { return static_cast<int>(mbarrier_addresses_.size()); }
  /// The mbarrier's number in the cluster, or absent if there is none at that address.
  int mbarrier_at(int rank, int64_t address) const;

  // Words for messages.

  Span span(OpId op) const;
  /// Such as "pipe.a, stage 1".
  std::string allocation_name(int allocation) const;
  /// The element of an author's buffer that lies at an address; empty for other memory.
  Index buffer_index(int64_t address) const;
  /// Such as "pipe.a[3, 17] (stage 1)".
  std::string shared_element_name(int64_t address) const;
  std::string mbarrier_name(int mbarrier) const;
  /// Such as "thread 128 of math[0] in item (0, 1), step=1".
  std::string describe(const Place& place) const;

  /// With `lane` absent, the place of the whole warp: it leaves out loops where the lanes differ.
  Place place(const Warp& warp, int lane) const;
  [[noreturn]] void fail(const Place& place, Problem problem) const;
  [[noreturn]] void fail(const Warp& warp, int lane, Problem problem) const {
    fail(place(warp, lane), std::move(problem));
  }
  /// At the first active lane.
  [[noreturn]] void fail(const Warp& warp, Problem problem) const {
    fail(warp, first_lane(warp.active), std::move(problem));
  }

 private:
  bool is_at_survey(const Warp& warp) const;
  NamedIntegers iteration(const Place& place) const;
  Witness witness(const Place& place) const;

  std::vector<RoleCopy> role_copies_;  ///< One a warp.
  int grain_bits_;                     ///< Every allocation is a whole number of grains.
  std::vector<int16_t> owners_;
  std::vector<int64_t> mbarrier_addresses_;
};

}  // namespace pavo::sim
