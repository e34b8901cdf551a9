// A run that notes every element of one failing operation, where others stop at the first.
#pragma once

#include <map>
#include <string>

#include "sim/picture.h"
#include "sim/simulate.h"
#include "sim/tensor_memory.h"

namespace pavo::sim {

struct Survey {
  const Finding& finding;
  /// By the title of what they are elements of.
  std::map<std::string, std::map<Index, Picture::Cell>> cells;
  /// The title and index of the first wrong element.
  std::string title;
  Index first_wrong;

  bool found() const { return !title.empty(); }

  void mark(const std::string& of, const Index& index, int thread, bool wrong) {
    Picture::Cell& cell = cells[of][index];
    if (cell.thread < 0 || (wrong && !cell.wrong)) cell = {wrong || cell.wrong, thread};
    if (!wrong || found()) return;
    title = of;
    first_wrong = index;
  }
};

/// As `simulate`. The run ends with the first cluster in which the survey finds something.
Result simulate(const tile::Kernel& kernel, const thread::Program& program,
                const Arguments& arguments, const Options& options, Survey* survey);

}  // namespace pavo::sim
