#include "ir/contract_difference.h"

#include <algorithm>

#include "base/text.h"

namespace pavo {
namespace {

/// A parameter or a clause, with its own variables named by position.
class Clause {
 public:
  Clause(std::string title, Span span) : title(std::move(title)), span(std::move(span)) {}

  void word(const std::string& word) { words_.push_back(word); }
  void add(const Expr& expr) { parts_.push_back(substitute(expr, renamed_)); }
  void bind(const Expr& variable) {
    const Expr position = Expr::variable(text("#{}", renamed_.size()), variable.range());
    renamed_.emplace(variable, position);
  }

  void add(const std::vector<Binder>& binders) {
    for (const Binder& binder : binders) {
      word("for");
      add(binder.start);
      add(binder.stop);
      bind(binder.variable);
    }
  }

  void add(std::vector<Field> fields, const Contract& contract) {
    std::ranges::sort(fields, {}, [&](const Field& field) { return contract.fields[field.id]; });
    for (const Field& field : fields) {
      word(contract.fields[field.id] + "=");
      add(field.value);
    }
  }

  void add(const std::vector<TagCase>& cases, const Contract& contract) {
    for (const TagCase& each : cases) {
      word(text("case {} {}", static_cast<int>(each.kind), each.constant));
      add(each.condition);
      add(each.fields, contract);
    }
  }

  bool operator==(const Clause& other) const {
    return title == other.title && words_ == other.words_ && parts_ == other.parts_;
  }

  std::string title;
  Span span;

 private:
  std::vector<std::string> words_;
  Exprs parts_;
  ExprMap<Expr> renamed_;
};

void add_parameters(const Contract& contract, std::vector<Clause>& clauses) {
  for (const Parameter& parameter : contract.parameters) {
    const std::string position = std::to_string(clauses.size());
    if (parameter.kind == Parameter::Kind::Tensor) {
      const TensorParameter& tensor = contract.tensors[parameter.index];
      Clause& clause = clauses.emplace_back(text("the parameter `{}`", tensor.name), tensor.span);
      clause.word(text("{} {} {}", position, static_cast<int>(tensor.access), name(tensor.dtype)));
      for (const Expr& extent : tensor.shape) clause.add(extent);
    } else if (parameter.kind == Parameter::Kind::Scalar) {
      const ScalarParameter& scalar = contract.scalars[parameter.index];
      Clause& clause = clauses.emplace_back(text("the parameter `{}`", scalar.name), scalar.span);
      clause.word(text("{} {}", position, name(scalar.dtype)));
      if (scalar.default_value) clause.word(text("{}", *scalar.default_value));
    }
  }
}

std::vector<Clause> clauses_of(const Contract& contract) {
  std::vector<Clause> clauses;
  add_parameters(contract, clauses);
  for (const Expr& dim : contract.dims) {
    Clause& clause = clauses.emplace_back(text("the dim `{}`", dim.name()), Span{});
    clause.add(dim.range().low);
  }
  for (const Requirement& requirement : contract.requirements) {
    if (requirement.falls_back) continue;
    Clause& clause = clauses.emplace_back("a `pv.requires`", requirement.span);
    clause.add(requirement.binders);
    clause.add(requirement.condition);
  }
  for (const TensorTag& tag : contract.tags) {
    const std::string& tensor = contract.tensors[tag.tensor].name;
    Clause& clause = clauses.emplace_back(text("the `pv.tag` of `{}`", tensor), tag.span);
    for (const Expr& index : tag.indices) clause.bind(index);
    clause.add(tag.cases, contract);
  }
  for (const Promise& promise : contract.promises) {
    const std::string& tensor = contract.tensors[promise.tensor].name;
    Clause& clause = clauses.emplace_back(text("a `pv.ensures` of `{}`", tensor), promise.span);
    for (const Expr& index : promise.indices) clause.bind(index);
    clause.add(promise.cases, contract);
    if (const auto& terms = promise.terms) {
      clause.word(text("over {} {}", static_cast<int>(terms->over), terms->inner));
      clause.add(terms->binders);
      clause.add(terms->condition);
      clause.add(terms->fields, contract);
    }
  }
  for (const Footprint& footprint : contract.footprints) {
    const std::string& tensor = contract.tensors[footprint.tensor].name;
    Clause& clause = clauses.emplace_back(text("the `pv.writes` of `{}`", tensor), footprint.span);
    for (const Expr& index : footprint.indices) clause.bind(index);
    clause.add(footprint.condition);
  }
  for (const Requirement& guarantee : contract.guarantees) {
    Clause& clause = clauses.emplace_back("a `pv.ensures` of a condition", guarantee.span);
    clause.add(guarantee.binders);
    clause.add(guarantee.condition);
  }
  return clauses;
}

}  // namespace

std::optional<Finding> contract_difference(const Contract& original, const Contract& changed) {
  const std::vector<Clause> before = clauses_of(original);
  const std::vector<Clause> after = clauses_of(changed);
  const auto missing_from = [](const std::vector<Clause>& clauses) {
    return [&clauses](const Clause& each) { return std::ranges::count(clauses, each) == 0; };
  };
  const auto lost = std::ranges::find_if(before, missing_from(after));
  const auto added = std::ranges::find_if(after, missing_from(before));
  if (lost == before.end() && added == after.end()) return std::nullopt;

  Finding finding{.hint = "keep the parameters, `requires`, `tag` and `ensures` as they were"};
  if (lost == before.end()) {
    finding.span = added->span;
    finding.message = text("{}: {} is new", changed_contract, added->title);
  } else if (added != after.end() && added->title == lost->title) {
    finding.span = added->span;
    finding.message = text("{}: {} differs", changed_contract, added->title);
    if (lost->span.file) finding.trail.push_back({lost->span, "this is the original"});
  } else {
    finding.span = lost->span;
    finding.message = text("{}: {} is missing", changed_contract, lost->title);
  }
  return finding;
}

}  // namespace pavo
