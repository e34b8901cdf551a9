// The workers that judge candidates: processes on this machine, or behind a bridge to Ray.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "optimizer/child.h"
#include "validate/messages.h"

namespace pavo::optimizer {

class Pool {
 public:
  /// With no `ray_address` the workers are local. `size` 0 asks for as many as the machines suit.
  /// Throws a UserError if the cluster cannot be used.
  Pool(validation::Task task, int size, const std::string& ray_address);

  bool has_room() const { return busy() < size_; }
  int busy() const;
  void submit(const validation::Job& job);
  /// Empty if none is ready in so many seconds. A worker's death is a result like any other, and
  /// the next job gets a new worker. Throws a UserError if the bridge is lost.
  std::optional<validation::Result> receive(double seconds);

 private:
  struct Lane {
    std::unique_ptr<Child> child;
    std::set<int64_t> jobs;
  };

  void explain_death(validation::Result& result) const;

  validation::Task task_;
  int size_;
  bool is_remote_;
  std::vector<Lane> lanes_;
};

}  // namespace pavo::optimizer
