// One variant's Launch, made ready for calls, with the guards that its instructions add.
#pragma once

#include <functional>
#include <vector>

#include "ir/launch.h"
#include "runtime/signature.h"

namespace pavo::runtime {

/// Every call here must have passed `Signature::check_memory`.
class Plan {
 public:
  Plan(const Signature& signature, Launch launch);

  const Contract& contract() const { return contract_; }
  const Launch& launch() const { return launch_; }

  bool admits(const Call& call) const;
  int64_t work(const Call& call) const;
  /// The value of a LaunchArgument of kind Integer.
  int64_t integer_argument(const Call& call, size_t argument) const;

  /// Whether the tensor's rows must start on 16-byte boundaries.
  bool needs_padding(int tensor) const;
  /// Checks alignment and TMA's limits. `owns_padding` says whether Pavo allocated the bytes from
  /// the end of each of a tensor's rows to the next boundary, which a TMA store overwrites.
  void check(const Call& call, const std::function<bool(int tensor)>& owns_padding) const;

 private:
  const Contract& contract_;
  Launch launch_;
  Formula guard_;
  Formula work_;
  std::vector<Formula> arguments_;
};

/// The first that admits the call, or else the last. Throws if it fails that plan's `check`.
size_t choose_plan(std::span<const Plan> plans, const Call& call,
                   const std::function<bool(int tensor)>& owns_padding);

/// If so, nothing is launched. A kernel without outputs still runs, for what it prints.
bool every_output_is_empty(const Contract& contract, const Call& call);

}  // namespace pavo::runtime
