#include "mutate/launches.h"

#include <algorithm>

#include "sim/simulate.h"

namespace pavo::mutate {
namespace {

constexpr int random_launches = 3;
constexpr int64_t most_random_tiles = 12;
/// More than the stages of any sample's ring.
constexpr int64_t long_tiles = 7;
constexpr int64_t most_listed_elements = 4096;

using Sizes = std::vector<int64_t>;

/// How much of each dim one step of the kernel covers.
Sizes tile_sizes(const tile::Kernel& kernel) {
  const Exprs& dims = kernel.contract.dims;
  Sizes sizes(dims.size(), 1);
  const auto note = [&](const Expr& extent, int64_t size) {
    for (size_t i = 0; i < dims.size(); ++i) {
      if ((extent - dims[i]).is_constant()) sizes[i] = std::max(sizes[i], size);
    }
  };
  const auto note_divisions = [&](const Expr& expr) {
    for (const Expr& division : collect(expr, Expr::Kind::Div)) {
      if (division.operands()[1].is_constant())
        note(division.operands()[0], division.operands()[1].value());
    }
  };
  for (const tile::Op& op : kernel.ops) {
    if (const auto* grid = op.as<tile::Grid>()) {
      std::for_each(grid->extents.begin(), grid->extents.end(), note_divisions);
    } else if (const auto* dimension = op.as<tile::Dimension>()) {
      note_divisions(dimension->extent);
    } else if (const auto* tma = op.as<tile::TmaLoad>()) {
      const Exprs& shape = kernel.contract.tensors[tma->source.memory.index].shape;
      for (size_t i = 0; i < tma->source.axes.size(); ++i)
        note(shape[tma->source.axes[i]], tma->source.shape[i]);
    } else if (const auto* load = op.as<tile::Load>();
               load && load->source.memory.space == tile::Space::Global) {
      const Exprs& shape = kernel.contract.tensors[load->source.memory.index].shape;
      for (size_t i = 0; i < shape.size(); ++i) {
        for (const int64_t extent : kernel.value(load->source.indices[i]).shape)
          note(shape[i], extent);
      }
    }
  }
  return sizes;
}

bool holds(const Requirement& requirement, size_t binder, ExprMap<Expr>& bound,
           const Contract& contract, const sim::Arguments& arguments) {
  const auto value = [&](const Expr& expr) {
    return sim::evaluate(substitute(expr, bound), contract, arguments);
  };
  if (binder == requirement.binders.size()) return value(requirement.condition) != 0;
  const auto& [variable, start, stop] = requirement.binders[binder];
  for (int64_t at = value(start), end = value(stop); at < end; ++at) {
    bound[variable] = at;
    if (!holds(requirement, binder + 1, bound, contract, arguments)) return false;
  }
  return true;
}

bool is_admitted(const Contract& contract, const Witness& launch) {
  const sim::Arguments arguments = sim::placeholder_arguments(contract, launch);
  return std::all_of(contract.requirements.begin(), contract.requirements.end(),
                     [&](const Requirement& each) {
                       ExprMap<Expr> bound;
                       return holds(each, 0, bound, contract, arguments);
                     });
}

/// Gives an integer input a mixture of the values that it could be filled with, sentinels included.
void vary_input(const Contract& contract, int tensor, Witness& launch, Random& random) {
  Sizes candidates = {-2, -1, 0, 1, 2};
  for (const auto& [name, size] : launch.shape)
    candidates.insert(candidates.end(), {size / 2, size - 1, size});
  const Interval range = range_of(contract.tensors[tensor].dtype);
  WitnessInput& input = launch.inputs.emplace_back(WitnessInput{contract.tensors[tensor].name});
  std::erase_if(candidates, [&](int64_t value) {
    input.fill = value;
    return value < range.low || value > range.high || !is_admitted(contract, launch);
  });
  input.fill = candidates.empty() ? 0 : pick(random, candidates);
  const Sizes shape = sim::placeholder_arguments(contract, launch).tensors[tensor].shape;
  for (int64_t position = 0; position < most_listed_elements && !candidates.empty(); ++position) {
    Sizes index(shape.size());
    int64_t rest = position;
    for (size_t axis = shape.size(); axis-- > 0; rest /= std::max<int64_t>(1, shape[axis])) {
      index[axis] = rest % std::max<int64_t>(1, shape[axis]);
    }
    if (rest > 0) break;
    input.elements.push_back({index, pick(random, candidates)});
  }
  if (!is_admitted(contract, launch)) input.elements.clear();
}

/// Lowers the longest dims until the requirements are met.
std::optional<Witness> admitted_launch(const Contract& contract, Sizes sizes, Random& random) {
  for (int attempt = 0; attempt < 12; ++attempt) {
    Witness launch;
    for (size_t i = 0; i < sizes.size(); ++i)
      launch.shape.emplace_back(contract.dims[i].name(), sizes[i]);
    if (is_admitted(contract, launch)) {
      for (size_t i = 0; i < contract.tensors.size(); ++i) {
        const TensorParameter& tensor = contract.tensors[i];
        if (tensor.access == Access::Out || is_float(tensor.dtype)) continue;
        vary_input(contract, static_cast<int>(i), launch, random);
      }
      return launch;
    }
    if (sizes.empty()) break;
    int64_t& longest = *std::max_element(sizes.begin(), sizes.end());
    longest = (longest + 1) / 2;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Witness> testing_launches(const tile::Kernel& kernel, const tile::Kernel& original,
                                      Random& random) {
  const Sizes tiles = tile_sizes(original);
  Sizes least;
  Sizes ragged;
  for (size_t i = 0; i < tiles.size(); ++i) {
    least.push_back(kernel.contract.dims.at(i).range().low);
    ragged.push_back(tiles[i] + 1);
  }
  std::vector<Sizes> shapes = {least, tiles, ragged};
  for (size_t i = 0; i < tiles.size(); ++i) {
    shapes.emplace_back(tiles.size(), 1)[i] = long_tiles * tiles[i] - random.below(tiles[i]);
  }
  for (int i = 0; i < random_launches && !tiles.empty(); ++i) {
    Sizes sizes(tiles.size());
    int64_t room = most_random_tiles;
    for (size_t step = 0, first = random.below(std::ssize(tiles)); step < tiles.size(); ++step) {
      const size_t dim = (first + step) % tiles.size();
      const int64_t count = 1 + random.below(std::min<int64_t>(room, 4));
      room /= count;
      sizes[dim] = count * tiles[dim] - random.below(tiles[dim]);
    }
    shapes.push_back(sizes);
  }
  std::vector<Witness> launches;
  for (const Sizes& sizes : shapes) {
    if (auto launch = admitted_launch(kernel.contract, sizes, random)) launches.push_back(*launch);
  }
  return launches;
}

std::optional<Witness> round_launch(const tile::Kernel& kernel, Random& random) {
  Sizes sizes = tile_sizes(kernel);
  for (int64_t& size : sizes) size *= 2;
  return admitted_launch(kernel.contract, sizes, random);
}

}  // namespace pavo::mutate
