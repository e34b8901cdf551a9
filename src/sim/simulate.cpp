#include "sim/simulate.h"

#include <algorithm>
#include <memory>

#include "base/text.h"
#include "ir/grouping.h"
#include "sim/machine.h"

namespace pavo::sim {
namespace {

constexpr int64_t default_clusters = 3;
/// A run with a step limit gives up after this many units of work on one cluster.
constexpr size_t most_limited_units = 1 << 20;
constexpr int64_t most_units = 1 << 26;
/// A tensor without data is one value nearly everywhere, however large, so a sample tests it.
constexpr int64_t most_placeholder_instances = 1 << 20;

int64_t named_value(const NamedIntegers& values, const std::string& name, int64_t otherwise) {
  const auto found = std::find_if(values.begin(), values.end(),
                                  [&](const auto& pair) { return pair.first == name; });
  return found == values.end() ? otherwise : found->second;
}

[[noreturn]] void reject(const Run& run, const Requirement& requirement, Problem problem) {
  for (const Binder& binder : requirement.binders) {
    problem.element.push_back(run.scope(binder.variable));
  }
  for (const Expr& element : collect(requirement.condition, Expr::Kind::Apply)) {
    const auto value = [&](const Expr& index) { return std::to_string(run.scope(index)); };
    problem.trail.push_back(
        {.text = text("{}[{}] is {}", element.name(), join(element.operands(), ", ", value),
                      run.scope(element))});
  }
  try {
    run.fail(Place{}, std::move(problem));
  } catch (Fault& fault) {
    fault.finding.span = requirement.span;
    throw;
  }
}

void check_requirements(Run& run) {
  const bool has_data = std::any_of(run.tensors.begin(), run.tensors.end(),
                                    [](const TensorMemory& tensor) { return tensor.has_data(); });
  const Contract& contract = run.kernel.contract;
  std::vector<Requirement> assumed = contract.requirements;
  for (const Grouping& grouping : contract.groupings) {
    std::ranges::copy(facts_of(contract, grouping).all(), std::back_inserter(assumed));
  }
  for (const Requirement& requirement : assumed) {
    int64_t instances = 0;
    run.scope.enumerate(requirement.binders, [&] {
      if (run.scope(requirement.condition) == 0) {
        reject(run, requirement,
               {FindingKind::Usage,
                text("the arguments do not meet the requirement `{}`", requirement.source)});
      }
      return has_data || ++instances < most_placeholder_instances;
    });
  }
}

void check_guarantees(Run& run) {
  run.scope.read_outputs_from(run.tensors);
  for (const Requirement& guarantee : run.kernel.contract.guarantees) {
    run.scope.enumerate(guarantee.binders, [&] {
      run.spend(1);
      if (run.scope(guarantee.condition) != 0) return true;
      reject(run, guarantee,
             {FindingKind::TagMismatch, text("the outputs break `{}`", guarantee.source)});
    });
  }
}

void launch(Run& run) {
  check_requirements(run);
  const auto is_empty_or_input = [](const TensorMemory& tensor) {
    return tensor.access() == Access::In || tensor.empty();
  };
  const auto is_output = [](const TensorMemory& tensor) { return tensor.access() != Access::In; };
  if (std::any_of(run.tensors.begin(), run.tensors.end(), is_output) &&
      std::all_of(run.tensors.begin(), run.tensors.end(), is_empty_or_input)) {
    if (run.options.check) check_guarantees(run);
    return;
  }
  const Options& options = run.options;
  const std::unique_ptr<Checks> checks = options.check ? std::make_unique<Checks>(run) : nullptr;
  Machine machine(run, checks.get());
  if (options.schedule.empty()) {
    const int64_t work = run.scope(run.program.launch.work);
    if (options.step_limit == 0 && work > most_units) {
      throw Fault{
          {FindingKind::Usage, run.kernel.span,
           text("this launch is too large to simulate: it has {} items, and the limit is {}", work,
                most_units),
           "use a smaller shape, or a GPU"}};
    }
    run.units = work;
    const int64_t wanted = options.clusters > 0
                               ? options.clusters
                               : std::clamp<int64_t>(work / 2, 1, default_clusters);
    run.clusters = run.program.launch.persistent ? std::min(work, wanted) : work;
    for (int64_t cluster = 0; cluster < run.clusters; ++cluster) {
      std::vector<int64_t> units;
      int64_t unit = cluster;
      for (; unit < work && (options.step_limit == 0 || units.size() < most_limited_units);
           unit += run.clusters) {
        units.push_back(unit);
      }
      machine.run_cluster(units);
      if (unit < work) throw GaveUp();
      run.forecast(0, cluster + 1, static_cast<double>(run.clusters));
    }
  } else {
    run.clusters = static_cast<int64_t>(options.schedule.size());
    for (const std::vector<int64_t>& units : options.schedule) {
      expect(run.program.launch.persistent || units.size() <= 1,
             "only a persistent launch gives a cluster several units of work");
      machine.run_cluster(units);
    }
  }
  if (checks) checks->memory.judge_outputs();
  if (checks && options.schedule.empty()) check_guarantees(run);
}

Result attempt(Run& run) {
  Result result;
  try {
    launch(run);
  } catch (Fault& fault) {
    result.finding = std::move(fault.finding);
  } catch (const GaveUp&) {
    result.gave_up = true;
  } catch (const ExprOverflow&) {
    // A tag beyond 64 bits stops only the checks.
    if (!run.options.check) throw;
    result.gave_up = true;
  }
  result.steps = run.steps;
  return result;
}

/// The checks tell elements apart by their addresses. This gives them a row-major copy of each
/// tensor whose strides defeat that, such as a broadcast input.
class DistinctElements {
 public:
  DistinctElements(const Contract& contract, const Arguments& given)
      : contract_(contract), given_(given), arguments_(given), copies_(given.tensors.size()) {
    for (size_t i = 0; i < given.tensors.size(); ++i) {
      const TensorMemory memory(contract.tensors.at(i), given.tensors[i]);
      if (memory.invertible() || memory.empty()) continue;
      Tensor& tensor = arguments_.tensors[i];
      tensor.strides = padded_strides(tensor.shape, memory.dtype());
      if (tensor.data == nullptr) continue;
      copies_[i].resize(tensor.shape[0] * tensor.strides[0] * memory.element_bytes());
      tensor.data = copies_[i].data();
      copy(i, given_, arguments_);
    }
  }

  const Arguments& arguments() const { return arguments_; }

  void write_back() const {
    for (size_t i = 0; i < copies_.size(); ++i) {
      if (copies_[i].empty() || contract_.tensors[i].access == Access::In) continue;
      copy(i, arguments_, given_);
    }
  }

 private:
  void copy(size_t tensor, const Arguments& from, const Arguments& to) const {
    const TensorMemory source(contract_.tensors[tensor], from.tensors[tensor]);
    TensorMemory target(contract_.tensors[tensor], to.tensors[tensor]);
    Index index(source.shape().size());
    do {
      target.store(target.offset_of(index), source.load(source.offset_of(index)));
    } while (next_index(index, source.shape()));
  }

  const Contract& contract_;
  const Arguments& given_;
  Arguments arguments_;
  std::vector<std::vector<std::byte>> copies_;
};

}  // namespace

int64_t evaluate(const Expr& expr, const Contract& contract, const Arguments& arguments) {
  return Scope(contract, arguments)(expr);
}

Arguments placeholder_arguments(const Contract& contract, const Witness& witness) {
  Arguments arguments;
  for (const Expr& dim : contract.dims) {
    arguments.dims.push_back(
        named_value(witness.shape, dim.name(), std::max<int64_t>(1, dim.range().low)));
  }
  for (const ScalarParameter& scalar : contract.scalars) {
    const auto otherwise =
        static_cast<int64_t>(is_float(scalar.dtype) ? 1 : scalar.default_value.value_or(0));
    const int64_t value = named_value(witness.scalars, scalar.name, otherwise);
    arguments.scalars.push_back({value, static_cast<double>(value)});
  }
  for (const TensorParameter& parameter : contract.tensors) {
    const std::vector<int64_t> ones(parameter.shape.size(), 1);
    arguments.tensors.push_back({.shape = ones, .strides = ones});
  }
  const Arguments without_shapes = arguments;
  const Scope scope(contract, without_shapes);
  for (size_t i = 0; i < contract.tensors.size(); ++i) {
    const TensorParameter& parameter = contract.tensors[i];
    Tensor& tensor = arguments.tensors[i];
    for (size_t axis = 0; axis < parameter.shape.size(); ++axis) {
      tensor.shape[axis] = std::max<int64_t>(0, scope(parameter.shape[axis]));
    }
    tensor.strides = padded_strides(tensor.shape, parameter.dtype);
    tensor.contents.tensor = parameter.name;
    for (const WitnessInput& input : witness.inputs) {
      if (input.tensor == parameter.name) tensor.contents = input;
    }
  }
  return arguments;
}

Result simulate(const tile::Kernel& kernel, const thread::Program& program,
                const Arguments& arguments, const Options& options) {
  return simulate(kernel, program, arguments, options, nullptr);
}

Result simulate(const tile::Kernel& kernel, const thread::Program& program,
                const Arguments& arguments, const Options& options, Survey* survey) {
  std::optional<DistinctElements> distinct;
  if (options.check) distinct.emplace(kernel.contract, arguments);
  const Arguments& used = distinct ? distinct->arguments() : arguments;
  Run hasty(kernel, program, used, options);
  hasty.survey = survey;
  hasty.may_skim = Skimming::is_possible(hasty);
  Result result = attempt(hasty);
  if (distinct && !result.finding && !result.gave_up) distinct->write_back();
  if (!hasty.skimmed || (survey != nullptr && survey->found())) return result;
  if (result.finding && result.finding->kind != FindingKind::Coverage &&
      result.finding->kind != FindingKind::Uninitialized) {
    return result;
  }
  // A whole run costs more still.
  if (result.gave_up) return result;
  Run whole(kernel, program, used, options);
  whole.survey = survey;
  return attempt(whole);
}

}  // namespace pavo::sim
