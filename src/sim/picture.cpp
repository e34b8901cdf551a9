#include "sim/picture.h"

#include <algorithm>

#include "sim/scope.h"
#include "sim/survey.h"

namespace pavo::sim {
namespace {

constexpr int64_t step_limit = 50'000'000;
constexpr int64_t most_units = 256;

/// Runs the whole launch if it is small, and otherwise the witness's item and the one before.
Options options_for(const tile::Kernel& kernel, const thread::Program& program,
                    const Arguments& arguments, const Witness& witness) {
  const Launch& launch = program.launch;
  Options options{.check = true,
                  .clusters = witness.blocks.value_or(0) / launch.cluster,
                  .step_limit = step_limit};
  Scope scope(kernel.contract, arguments);
  if (witness.item.empty() || scope(launch.work) <= most_units) return options;
  for (size_t axis = 0; axis < witness.item.size(); ++axis) {
    scope.bind(item_variable(static_cast<int>(axis)), witness.item[axis]);
  }
  const int64_t unit = scope(launch.work_of_item);
  options.schedule = {{unit}};
  if (launch.persistent && unit > 0) options.schedule = {{unit - 1, unit}};
  return options;
}

/// The marked cells in the plane of the first wrong one, cut down to a window round it.
Picture crop(const Survey& survey) {
  const std::map<Index, Picture::Cell>& cells = survey.cells.at(survey.title);
  const Index& centre = survey.first_wrong;
  const size_t rank = centre.size();
  const size_t first_drawn = rank - std::min<size_t>(rank, 2);
  const auto in_plane = [&](const Index& index) {
    return std::equal(centre.begin(), centre.begin() + static_cast<int>(first_drawn),
                      index.begin());
  };
  Picture picture{.title = survey.title, .origin = centre};
  std::array<int64_t, 2> extents = {1, 1};
  for (size_t axis = first_drawn; axis < rank; ++axis) {
    int64_t low = centre[axis];
    int64_t high = centre[axis];
    for (const auto& [index, cell] : cells) {
      if (!in_plane(index)) continue;
      low = std::min(low, index[axis]);
      high = std::max(high, index[axis]);
    }
    const int64_t extent = std::min(high - low + 1, Picture::largest_extent);
    picture.origin[axis] = std::clamp(centre[axis] - extent / 2, low, high + 1 - extent);
    extents.at(axis + 2 - rank) = extent;
  }
  picture.rows = extents[0];
  picture.columns = extents[1];
  Index index = picture.origin;
  for (int64_t row = 0; row < picture.rows; ++row) {
    for (int64_t column = 0; column < picture.columns; ++column) {
      if (rank >= 2) index[rank - 2] = picture.origin[rank - 2] + row;
      if (rank >= 1) index[rank - 1] = picture.origin[rank - 1] + column;
      const auto found = cells.find(index);
      picture.cells.push_back(found == cells.end() ? Picture::Cell{} : found->second);
    }
  }
  return picture;
}

}  // namespace

std::optional<Picture> draw(const tile::Kernel& kernel, const thread::Program& program,
                            const tile::ConsumedFields& consumed, const Finding& finding) {
  if (!finding.witness || finding.witness->element.empty()) return std::nullopt;
  const Arguments arguments = placeholder_arguments(kernel.contract, *finding.witness);
  Options options = options_for(kernel, program, arguments, *finding.witness);
  options.consumed = &consumed;
  Survey survey{finding};
  simulate(kernel, program, arguments, options, &survey);
  return survey.found() ? std::optional(crop(survey)) : std::nullopt;
}

}  // namespace pavo::sim
