#include "verify/witness.h"

#include <algorithm>

#include "verify/moment.h"
#include "verify/sums.h"

namespace pavo::prover {
namespace {

using Kind = Expr::Kind;
using smt::Answer;
using smt::Model;

bool is_integer_input(const TensorParameter& tensor) {
  return tensor.access != Access::Out && !is_float(tensor.dtype);
}

class Shrinker {
 public:
  Shrinker(Premises& premises, Expr condition, Model model)
      : premises_(premises), condition_(std::move(condition)), model_(std::move(model)) {}

  const Model& model() const { return model_; }

  /// Bounds them all alike first, or making one small could force the next to be huge.
  void shrink(const Exprs& values) {
    Exprs sizes;
    for (const Expr& value : values) sizes.push_back(max(max(value, -value), 0));
    for (int64_t cap = 1; cap < int64_t{1} << 32; cap *= 8) {
      Exprs capped;
      for (const Expr& size : sizes) capped.push_back(size <= cap);
      if (narrow(all_of(capped))) break;
    }
    for (const Expr& size : sizes) minimise(size);
  }

 private:
  /// Adds to the condition, if it can still be met.
  bool narrow(const Expr& further) {
    if (model_(further) == 0) {
      const smt::Outcome& outcome = premises_.check(condition_ && further);
      if (outcome.answer != Answer::Yes) return false;
      model_ = outcome.model;
    }
    condition_ = condition_ && further;
    return true;
  }

  void minimise(const Expr& size) {
    int64_t low = size.range().low;
    if (narrow(size <= low)) return;
    // Models tend to lie on the boundary already.
    if (!narrow(size < model_(size))) low = model_(size) - 1;
    while (low + 1 < model_(size)) {
      const int64_t middle = low + (model_(size) - low) / 2;
      if (!narrow(size <= middle)) low = middle;
    }
    narrow(size <= model_(size));
  }

  Premises& premises_;
  Expr condition_;
  Model model_;
};

/// Extends a model, which knows a few elements, to whole inputs that meet every requirement.
class Filler {
 public:
  Filler(Premises& premises, const Model& model) : premises_(premises), model_(model) {
    for (const Expr& parameter : premises.parameters()) values_[parameter] = model(parameter);
    for (const TensorParameter& tensor : premises.contract().tensors) {
      if (is_integer_input(tensor) && !tensor.is_computed) add_input(tensor);
    }
  }

  /// The inputs, if some one value for the other elements of each will do.
  std::optional<std::vector<WitnessInput>> fill(int64_t preferred) {
    // A second round lets a requirement on two inputs be met by the first.
    for (int round = 0; round < 2; ++round) {
      for (WitnessInput& input : inputs_) choose_fill(input, preferred);
      if (std::all_of(requirements().begin(), requirements().end(),
                      [&](const Requirement& requirement) { return holds(requirement); })) {
        return inputs_;
      }
    }
    return std::nullopt;
  }

  Expr same_parameters() const {
    Exprs equations;
    for (const auto& [parameter, value] : values_) equations.push_back(equal(parameter, value));
    return all_of(equations);
  }

  /// Every instance of every requirement at the model's dims, if they are few.
  std::optional<Expr> all_instances() {
    Exprs instances;
    for (const Requirement& requirement : requirements()) {
      if (!enumerate(requirement, {}, instances)) return std::nullopt;
    }
    return all_of(instances);
  }

 private:
  const std::vector<Requirement>& requirements() const { return premises_.contract().requirements; }

  void add_input(const TensorParameter& tensor) {
    WitnessInput& input = inputs_.emplace_back(WitnessInput{tensor.name});
    const auto table = model_.functions.find(tensor.name);
    if (table == model_.functions.end()) return;
    for (const auto& [index, value] : table->second) {
      bool inside = true;
      for (size_t axis = 0; axis < index.size(); ++axis) {
        inside &= index[axis] >= 0 && index[axis] < model_(tensor.shape.at(axis));
      }
      if (inside) input.elements.push_back({index, value});
    }
  }

  void choose_fill(WitnessInput& input, int64_t preferred) {
    std::vector<int64_t> choices = {preferred, 0, 1, -1};
    for (const WitnessInput::Element& element : input.elements) choices.push_back(element.value);
    constexpr size_t most_choices = 8;
    choices.resize(std::min(choices.size(), most_choices));
    const auto is_met = [&](const Requirement& requirement) {
      const Exprs reads = collect(requirement.condition, Kind::Apply);
      const auto of_input = [&](const Expr& read) { return read.name() == input.tensor; };
      return std::none_of(reads.begin(), reads.end(), of_input) || holds(requirement);
    };
    for (const int64_t choice : choices) {
      input.fill = choice;
      if (std::all_of(requirements().begin(), requirements().end(), is_met)) return;
    }
    input.fill = 0;
  }

  Expr contents(const Expr& read) const {
    for (const WitnessInput& input : inputs_) {
      if (input.tensor != read.name()) continue;
      Expr value = input.fill;
      for (const WitnessInput::Element& element : input.elements) {
        if (element.value == input.fill) continue;
        const Exprs index(element.index.begin(), element.index.end());
        value = select(all_equal(read.operands(), index), element.value, value);
      }
      return value;
    }
    return read;
  }

  bool holds(const Requirement& requirement) {
    Exprs binders;
    for (const Binder& binder : requirement.binders) binders.push_back(binder.variable);
    const Expr broken =
        rewrite(substitute(!instance_of(requirement, binders), values_),
                [&](const Expr& x) { return x.kind() == Kind::Apply ? contents(x) : x; });
    return premises_.check_alone(broken).answer == Answer::No;
  }

  bool enumerate(const Requirement& requirement, Exprs chosen, Exprs& instances) {
    constexpr size_t most_instances = 1024;
    if (chosen.size() == requirement.binders.size()) {
      instances.push_back(instance_of(requirement, chosen));
      return instances.size() <= most_instances;
    }
    ExprMap<Expr> known = values_;
    for (size_t i = 0; i < chosen.size(); ++i) known[requirement.binders[i].variable] = chosen[i];
    const Binder& binder = requirement.binders[chosen.size()];
    const int64_t start = model_(substitute(binder.start, known));
    const int64_t stop = model_(substitute(binder.stop, known));
    if (stop > start + static_cast<int64_t>(most_instances)) return false;
    chosen.emplace_back();
    for (int64_t value = start; value < stop; ++value) {
      chosen.back() = value;
      if (!enumerate(requirement, chosen, instances)) return false;
    }
    return true;
  }

  Premises& premises_;
  const Model& model_;
  ExprMap<Expr> values_;
  std::vector<WitnessInput> inputs_;
};

std::optional<Example> complete(Premises& premises, Expr condition, Model model, int64_t fill) {
  // One requirement's range may depend on an input, so a new model can have new instances.
  constexpr int most_rounds = 4;
  std::optional<std::vector<WitnessInput>> inputs;
  for (int round = 0;; ++round) {
    if (model(sizes_are_valid(premises.kernel())) == 0) return std::nullopt;
    Filler filler(premises, model);
    inputs = filler.fill(fill);
    if (inputs) break;
    const std::optional<Expr> everywhere = filler.all_instances();
    if (!everywhere || round == most_rounds) return std::nullopt;
    condition = condition && *everywhere;
    const smt::Outcome& outcome = premises.check(condition && filler.same_parameters());
    std::optional<Model> next =
        outcome.answer == Answer::Yes ? outcome.model : smallest_model(premises, condition);
    if (!next) return std::nullopt;
    model = std::move(*next);
  }
  for (const auto& [dim, value] : premises.contract().derived_dims) {
    model.variables[dim.name()] = model(value);
  }
  Witness launch{.inputs = std::move(*inputs)};
  for (const Expr& parameter : premises.parameters()) {
    const bool is_dim = launch.shape.size() < premises.contract().dims.size();
    (is_dim ? launch.shape : launch.scalars).emplace_back(parameter.name(), model(parameter));
  }
  return Example{std::move(launch), std::move(model)};
}

}  // namespace

std::optional<Model> smallest_model(Premises& premises, const Expr& condition) {
  const smt::Outcome& outcome = premises.check(condition);
  if (outcome.answer != Answer::Yes) return std::nullopt;
  const std::vector<TensorParameter>& tensors = premises.contract().tensors;
  Exprs elements = collect(condition, Kind::Apply);
  std::erase_if(elements, [&](const Expr& read) {
    return std::none_of(tensors.begin(), tensors.end(), [&](const TensorParameter& tensor) {
      return tensor.name == read.name() && is_integer_input(tensor) && !tensor.is_computed;
    });
  });
  Shrinker shrinker(premises, condition, outcome.model);
  try {
    shrinker.shrink(premises.parameters());
    shrinker.shrink(elements);
  } catch (const ExprOverflow&) {
    // The last model is as small as it will get.
  }
  return shrinker.model();
}

std::optional<Example> smallest_example(Premises& premises, const Expr& condition, int64_t fill) {
  std::optional<Model> model = smallest_model(premises, condition);
  try {
    return model ? complete(premises, condition, std::move(*model), fill) : std::nullopt;
  } catch (const ExprOverflow&) {
    return std::nullopt;
  }
}

Expr reads_exist(const Contract& contract, const Expr& condition) {
  Exprs inside;
  for (const Expr& read : collect(condition, Kind::Apply)) {
    for (const TensorParameter& tensor : contract.tensors) {
      if (tensor.name != read.name() || !is_integer_input(tensor)) continue;
      for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        inside.push_back(between(0, read.operands().at(axis), tensor.shape[axis]));
      }
    }
  }
  return all_of(inside);
}

Expr larger_than(const Premises& premises, const Witness& launch) {
  const Contract& contract = premises.contract();
  Expr total = 0;
  int64_t before = 0;
  for (size_t i = 0; i + contract.derived_dims.size() < contract.dims.size(); ++i) {
    total = total + contract.dims[i];
    before += launch.shape.at(i).second;
  }
  return total > 2 * before;
}

}  // namespace pavo::prover
