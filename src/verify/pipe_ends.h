// The two ends of a pipe, which mirror each other: take a slot, use it, give it up.
#pragma once

#include "verify/counts.h"

namespace pavo::prover {

struct PipeEnd {
  int pipe = 0;
  bool produces = false;

  /// Acquire or Wait.
  Event take() const { return {produces ? Event::Kind::Acquire : Event::Kind::Wait, pipe}; }
  /// Commit or Release.
  Event give() const { return {produces ? Event::Kind::Commit : Event::Kind::Release, pipe}; }
  PipeEnd other() const { return {pipe, !produces}; }
  bool operator==(const PipeEnd&) const = default;
};

/// The ends of all pipes.
std::vector<PipeEnd> pipe_ends(const tile::Kernel& kernel);
/// The end whose `take()` gave this slot.
PipeEnd end_of_slot(const tile::Kernel& kernel, tile::ValueId slot);
/// The roles that make calls at an end. Every copy of each must make them all.
std::vector<tile::OpId> roles_at(const tile::Kernel& kernel, PipeEnd end);
/// Take number n returns once the other end has made give number n - lead: the stages for a
/// producer, 0 for a consumer.
int lead_of(const tile::Kernel& kernel, PipeEnd end);

}  // namespace pavo::prover
