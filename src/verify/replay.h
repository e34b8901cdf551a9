// Runs launches on the simulator, whose findings are the only ones that refute a kernel.
#pragma once

#include <map>

#include "sim/simulate.h"
#include "verify/session.h"
#include "verify/witness.h"

namespace pavo::prover {

class Replayer {
 public:
  Replayer(const tile::Kernel& kernel, const thread::Program& program,
           const tile::ConsumedFields& consumed,
           std::function<bool(Witness&)> run_earlier_launches);

  /// Looks for a fault in a launch that breaks the obligation: on its own items, then on all of
  /// them if they are few.
  sim::Result replay(const Obligation& obligation, const Example& example,
                     const Exprs& default_item);
  /// Looks for any fault, on a few items of a large launch, and gives up early.
  std::optional<Finding> probe(const Witness& launch);
  /// Runs every item. A persistent kernel runs on one cluster, and on several.
  sim::Result run_whole(const Witness& launch);

  /// Whether the dims and integer scalars settle everything that the kernel does but arithmetic.
  bool is_determined_by_shape() const;

 private:
  int64_t work(const Witness& launch) const;
  int64_t unit_of(const Exprs& item, const Example& example) const;
  using Schedule = std::vector<std::vector<int64_t>>;
  /// The units that hold these items, each once.
  Schedule schedule_for(const std::vector<std::vector<Exprs>>& lists, const Example& example) const;
  const sim::Result& run(const Witness& launch, sim::Options options);

  const tile::Kernel& kernel_;
  const thread::Program& program_;
  const tile::ConsumedFields& consumed_;
  std::function<bool(Witness&)> run_earlier_launches_;
  bool looks_at_floats_ = false;
  int64_t steps_ = 0;
  std::map<std::string, sim::Result> results_;
};

}  // namespace pavo::prover
