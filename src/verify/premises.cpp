#include "verify/premises.h"

#include <algorithm>

#include "base/text.h"
#include "ir/float_scalars.h"
#include "verify/sums.h"

namespace pavo::prover {
namespace {

using Kind = Expr::Kind;

constexpr size_t most_instances = 256;

Exprs conjuncts(const Expr& condition) {
  return condition.kind() == Kind::And ? condition.operands() : Exprs{condition};
}

/// From `all(f(i) + gap <= f(i + 1) ...)`, the same about any two elements. It takes induction,
/// which the solver lacks, and offsets into a ragged batch need it.
std::optional<Requirement> transitive_form(const Binder& binder, const Expr& conjunct) {
  if (conjunct.kind() != Kind::NonNegative) return std::nullopt;
  const Expr& difference = conjunct.operands()[0];
  const Expr& i = binder.variable;
  for (const Expr& element : collect(difference, Kind::Apply)) {
    for (const int direction : {1, -1}) {
      const Expr gap = direction * (substitute(element, {{i, i + 1}}) - element) - difference;
      if (!contains(element, i) || !gap.is_constant()) continue;
      const Expr j = Expr::variable("#later");
      const Expr rise = direction * (substitute(element, {{i, j}}) - element);
      return Requirement{.binders = {binder, {j, i + 1, binder.stop + 1}},
                         .condition = rise >= gap * (j - i)};
    }
  }
  return std::nullopt;
}

/// The values of a binder at which a requirement speaks of one of the elements read.
Exprs candidates(const Requirement& requirement, const Binder& binder, const Exprs& reads) {
  Exprs found;
  const auto add = [&](const Expr& value) {
    const bool is_bound = std::any_of(requirement.binders.begin(), requirement.binders.end(),
                                      [&](const Binder& x) { return contains(value, x.variable); });
    if (!is_bound && std::find(found.begin(), found.end(), value) == found.end())
      found.push_back(value);
  };
  bool has_pattern = false;
  for (const Expr& pattern : collect(requirement.condition, Kind::Apply)) {
    for (size_t axis = 0; axis < pattern.operands().size(); ++axis) {
      const auto line = as_line(pattern.operands()[axis], binder.variable);
      if (!line) continue;
      has_pattern = true;
      // In `t[64 * i + j]`, i is the quotient and j the remainder.
      Expr rest = line->rest;
      int64_t period = 0;
      for (const Binder& other : requirement.binders) {
        const auto part = as_line(rest, other.variable);
        if (!part) continue;
        rest = part->rest;
        if (part->slope > line->slope) period = part->slope;
      }
      for (const Expr& read : reads) {
        if (read.name() != pattern.name()) continue;
        add((read.operands().at(axis) - rest) % period / line->slope);
      }
    }
  }
  if (!has_pattern) {
    add(binder.start);
    add(binder.stop - 1);
    for (const Expr& read : reads) {
      if (read.name().front() == '#') continue;
      for (const Expr& index : read.operands()) add(index);
    }
  }
  return found;
}

void instantiate(const Requirement& requirement, const Exprs& reads, Exprs& instances) {
  std::vector<Exprs> tuples = {{}};
  for (const Binder& binder : requirement.binders) {
    std::vector<Exprs> longer;
    for (const Expr& value : candidates(requirement, binder, reads)) {
      for (Exprs tuple : tuples) {
        tuple.push_back(value);
        if (longer.size() < most_instances) longer.push_back(std::move(tuple));
      }
    }
    tuples = std::move(longer);
  }
  for (const Exprs& tuple : tuples) instances.push_back(instance_of(requirement, tuple));
}

}  // namespace

Expr instance_of(const Requirement& requirement, const Exprs& values) {
  Exprs variables;
  for (const Binder& binder : requirement.binders) variables.push_back(binder.variable);
  const ExprMap<Expr> renaming = replacing(variables, values);
  Exprs inside = {within_ranges(variables, values)};
  for (size_t i = 0; i < values.size(); ++i) {
    const Binder& binder = requirement.binders[i];
    inside.push_back(
        between(substitute(binder.start, renaming), values[i], substitute(binder.stop, renaming)));
  }
  return implies(all_of(inside), substitute(requirement.condition, renaming));
}

Expr shapes_are_valid(const Contract& contract) {
  Exprs conditions;
  for (const TensorParameter& tensor : contract.tensors) {
    for (const Expr& extent : tensor.shape) conditions.push_back(extent >= 0);
  }
  return all_of(conditions);
}

Expr sizes_are_valid(const tile::Kernel& kernel) {
  const std::vector<TensorParameter>& tensors = kernel.contract.tensors;
  const auto bytes_of = [](const TensorParameter& tensor) {
    Expr bytes = size_in_bytes(tensor.dtype);
    for (const Expr& extent : tensor.shape) bytes = bytes * extent;
    return bytes;
  };
  Exprs conditions;
  for (const TensorParameter& tensor : tensors)
    conditions.push_back(bytes_of(tensor) <= largest_tensor_bytes);
  for (const tile::Op& op : kernel.ops) {
    const auto* load = op.as<tile::TmaLoad>();
    const auto* store = op.as<tile::TmaStore>();
    if (load == nullptr && store == nullptr) continue;
    const TensorParameter& tensor =
        tensors.at((load != nullptr ? load->source : store->target).memory.index);
    for (const Expr& extent : tensor.shape)
      conditions.push_back(extent <= largest_dim || bytes_of(tensor) <= 0);
  }
  return all_of(conditions);
}

Premises::Premises(Symbols& symbols, const NamedIntegers& fixed)
    : symbols_(symbols),
      contract_(symbols.kernel().contract),
      parameters_(contract_.dims),
      earlier_(contract_),
      stored_values_(symbols),
      invariants_(symbols, [this](const Expr& x) { return check(x).answer == smt::Answer::No; }) {
  for (const ScalarParameter& scalar : contract_.scalars) {
    if (has_variable(contract_, scalar)) parameters_.push_back(scalar.variable());
  }
  for (const auto& [name, value] : fixed) {
    for (const Expr& parameter : parameters_) {
      if (parameter.name() != name) continue;
      const Interval range = parameter.range();
      if (value < range.low || value > range.high) {
        throw UserError(
            FindingKind::Usage, symbols.kernel().span,
            text("{} is {}, but must be from {} to {}", name, value, range.low, range.high));
      }
      fixed_[parameter] = value;
    }
  }
  Exprs always = {shapes_are_valid(contract_)};
  std::vector<Requirement> given = contract_.requirements;
  given.insert(given.end(), earlier_.other_guarantees().begin(), earlier_.other_guarantees().end());
  for (const Requirement& requirement : given) {
    if (requirement.binders.empty()) {
      always.push_back(requirement.condition);
      continue;
    }
    quantified_.push_back(requirement);
    if (requirement.binders.size() != 1) continue;
    for (const Expr& conjunct : conjuncts(requirement.condition)) {
      if (auto derived = transitive_form(requirement.binders[0], conjunct)) {
        quantified_.push_back(std::move(*derived));
      }
    }
  }
  always_ = all_of(always);
}

Expr Premises::instances(const Expr& condition) const {
  const Exprs reads = collect(condition, Kind::Apply);
  Exprs found;
  for (const Requirement& requirement : quantified_) instantiate(requirement, reads, found);
  return all_of(found);
}

const smt::Outcome& Premises::check(const Expr& condition) {
  const smt::Outcome& outcome = check_briefly(condition);
  if (outcome.answer == smt::Answer::No || contract_.established.empty()) return outcome;
  return ask(condition, true);
}

const smt::Outcome& Premises::check_briefly(const Expr& condition) {
  if (condition.is_false()) return solver_.check(condition);
  if (const auto found = outcomes_.find(condition); found != outcomes_.end()) return *found->second;
  const smt::Outcome& outcome = ask(condition, earlier_.bears_on(condition));
  return *outcomes_.emplace(condition, &outcome).first->second;
}

const smt::Outcome& Premises::ask(const Expr& condition, bool with_guarantees) {
  static const smt::Outcome unknown;
  try {
    Expr whole = condition && always_ && all_of(symbols_.facts(condition));
    whole = whole && stored_values_.facts(whole);
    whole = whole && invariants_.facts(whole);
    whole = whole && earlier_.of_groupings(whole);
    if (with_guarantees) {
      const Expr guaranteed = earlier_.of_elements(whole);
      whole = whole && guaranteed && all_of(symbols_.facts(guaranteed));
    }
    if (!quantified_.empty()) whole = whole && instances(whole);
    if (fixes_any()) {
      whole = with_fixed_values(whole);
      for (const auto& [parameter, value] : fixed_) whole = whole && equal(parameter, value);
    }
    return solver_.check(whole);
  } catch (const ExprOverflow&) {
    return unknown;
  }
}

}  // namespace pavo::prover
