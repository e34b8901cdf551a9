// The results of a mutation run on disk, so that it can be resumed, and shared between processes.
//
// Each process appends whole lines to one file. A line names the build, the seed and the kernel
// that it belongs to, so results from before a change are never counted.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "mutate/judge.h"

namespace pavo::mutate {

class Ledger {
 public:
  /// `run` holds no tab or newline.
  Ledger(std::string path, std::string run) : path_(std::move(path)), run_(std::move(run)) {}

  void record(int mutant, const Judgement& judgement) const;
  /// By the mutant's number.
  std::map<int, Judgement> read() const;

 private:
  std::string path_;
  std::string run_;
};

}  // namespace pavo::mutate
