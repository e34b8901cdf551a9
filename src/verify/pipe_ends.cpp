#include "verify/pipe_ends.h"

#include <set>

#include "base/finding.h"
#include "ir/tile_queries.h"

namespace pavo::prover {

using namespace tile;

std::vector<PipeEnd> pipe_ends(const Kernel& kernel) {
  std::vector<PipeEnd> ends;
  for (int pipe = 0; pipe < static_cast<int>(kernel.pipes.size()); ++pipe) {
    ends.push_back({pipe, true});
    ends.push_back({pipe, false});
  }
  return ends;
}

PipeEnd end_of_slot(const Kernel& kernel, ValueId slot) {
  const auto* call = kernel.definer(slot).as<PipeCall>();
  expect(call != nullptr, "a slot must come straight from a pipe call");
  return {call->pipe, call->action == PipeAction::Acquire};
}

std::vector<OpId> roles_at(const Kernel& kernel, PipeEnd end) {
  std::set<OpId> found;
  for (const Event event : {end.take(), end.give()}) {
    for (const OpId op : operations_of(kernel, event)) found.insert(role_of(kernel, op));
  }
  return {found.begin(), found.end()};
}

int lead_of(const Kernel& kernel, PipeEnd end) {
  return end.produces ? kernel.pipes.at(end.pipe).stages : 0;
}

}  // namespace pavo::prover
