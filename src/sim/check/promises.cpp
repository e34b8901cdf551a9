#include "sim/check/promises.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "sim/check/trail.h"

namespace pavo::sim {
namespace {

bool is_summed(const Field& field, const Promise::Terms& terms) {
  return std::any_of(terms.binders.begin(), terms.binders.end(),
                     [&](const Binder& binder) { return contains(field.value, binder.variable); });
}

SumFinder::Query query_of(const Contract& contract, const Promise& promise) {
  const Promise::Terms& terms = *promise.terms;
  SumFinder::Query query{terms.over, terms.inner};
  for (const Field& field : terms.fields) {
    query.listed |= field_bit(field.id);
    if (is_summed(field, terms)) query.summed |= field_bit(field.id);
  }
  for (const Promise& other : contract.promises) {
    if (other.tensor != promise.tensor || !other.terms) continue;
    if (terms.inner || other.terms->over == terms.over) {
      query.looks_under[static_cast<int>(other.terms->over)] = true;
    }
  }
  return query;
}

/// The fields of `wanted` that `actual` lacks, has mixed, or has with another value.
FieldMask wrong_fields(const TagTable& tags, TagId actual, TagId wanted) {
  FieldMask wrong = tags.present(wanted) & (~tags.present(actual) | tags.mixed(actual));
  for_each_bit(tags.present(wanted), [&](FieldId field) {
    if (tags.value(actual, field) != tags.value(wanted, field)) wrong |= field_bit(field);
  });
  return wrong;
}

std::optional<Problem> check_fields(const Run& run, const Shadows& shadows, int tensor,
                                    const Index& index, Shadow shadow, TagId wanted) {
  const TagTable& tags = shadows.tags;
  FieldMask wrong = wrong_fields(tags, shadows[shadow].tag, wanted);
  if (run.skimmed) wrong &= tags.present(shadows[shadow].tag);
  if (wrong == 0) return std::nullopt;
  Problem problem{
      FindingKind::TagMismatch,
      text("{} should carry {}, but its value has the wrong {}", run.tensors[tensor].spell(index),
           tags.spell(wanted), tags.spell_names(wrong)),
      "compare the indices of this store with those that its value was loaded from"};
  add_trail(run, shadows, "the value", shadow, problem.trail, wrong);
  return problem;
}

}  // namespace

TermPromise::TermPromise(Run& run, Shadows& shadows, const Promise& promise)
    : run_(run),
      shadows_(shadows),
      promise_(promise),
      finder_(run, shadows, query_of(run.kernel.contract, promise)) {
  const Promise::Terms& terms = *promise.terms;
  Exprs shaping = {terms.condition};
  for (const Binder& binder : terms.binders)
    shaping.insert(shaping.end(), {binder.start, binder.stop});
  for (const Field& field : terms.fields) {
    (is_summed(field, terms) ? summed_ : fixed_).push_back(field);
    if (is_summed(field, terms)) shaping.push_back(field.value);
  }
  for (const Promise& other : run.kernel.contract.promises) {
    if (other.tensor != promise.tensor) continue;
    for (const TagCase& one : other.cases) {
      for (const Field& field : one.fields)
        owns_summed_field_ |= (finder_.query().summed & field_bit(field.id)) != 0;
    }
  }
  for (const Expr& index : promise.indices) {
    shapes_list_.push_back(std::any_of(shaping.begin(), shaping.end(),
                                       [&](const Expr& expr) { return contains(expr, index); }));
  }
}

TermPromise::Listed& TermPromise::listed(const Index& index) {
  Index key = index;
  for (size_t axis = 0; axis < key.size(); ++axis) key[axis] = shapes_list_[axis] ? key[axis] : 0;
  const auto [found, is_new] = lists_.try_emplace(std::move(key));
  std::vector<TagId>& terms = found->second.terms;
  if (!is_new) return found->second;
  run_.scope.enumerate(promise_.terms->binders, [&] {
    run_.spend(1);
    if (run_.scope(promise_.terms->condition) != 0) {
      terms.push_back(shadows_.tags.make(summed_, run_.scope));
    }
    // After skimming it matters only whether there is a term.
    return !run_.skimmed || terms.empty();
  });
  return found->second;
}

/// How often a sum that carries these summed fields must have each term.
std::map<TagId, int64_t> TermPromise::expected(const Listed& list, FieldMask carried) {
  const SumFinder::Query& query = finder_.query();
  const bool counts_repeats = carried == query.summed && query.over == Over::Sum;
  std::map<TagId, int64_t> times;
  for (const TagId term : list.terms) {
    int64_t& count = times[shadows_.tags.only(term, carried)];
    count = counts_repeats ? count + 1 : 1;
  }
  return times;
}

bool TermPromise::matches(const Summary& summary, Listed& list, TagId fixed) {
  if (!summary.regular) return false;
  if (list.terms.empty() || summary.terms.count == 0) {
    return list.terms.empty() && summary.terms.count == 0;
  }
  const FieldMask carried = summary.carried & finder_.query().summed;
  const auto [found, is_new] = list.counts.try_emplace(carried);
  if (is_new) {
    for (const auto& [term, times] : expected(list, carried)) {
      for (int64_t i = 0; i < times; ++i) found->second.add(shadows_.tags.hash(term, carried));
    }
  }
  return summary.terms == found->second &&
         shadows_.tags.equal_but_for(summary.fixed, fixed, ~summary.carried);
}

std::string TermPromise::noun() const {
  constexpr std::array nouns = {"sum", "maximum", "minimum"};
  return text("{} {}", promise_.terms->inner ? "an inner" : "the",
              nouns.at(static_cast<int>(promise_.terms->over)));
}

Problem TermPromise::problem(const std::string& complaint, const Term* term) const {
  Problem problem{
      FindingKind::Coverage,
      text("{} in {} {}", noun(), run_.tensors[promise_.tensor].spell(*element_), complaint)};
  if (term == nullptr) {
    problem.hint =
        "look for a loop that stops early, a mask that hides too much, or an "
        "accumulator that is reset";
    return problem;
  }
  constexpr std::array neutrals = {"0", "-pv.inf", "pv.inf"};
  problem.hint = text("look for tiles that overlap, or padding that a mask should have made {}",
                      neutrals.at(static_cast<int>(promise_.terms->over)));
  const bool is_product = term->right != Shadows::zero;
  add_trail(run_, shadows_, is_product ? "its left factor" : "the term", term->left, problem.trail);
  if (is_product) add_trail(run_, shadows_, "its right factor", term->right, problem.trail);
  return problem;
}

/// Goes through the terms one by one, to name the first that is wrong.
std::optional<Problem> TermPromise::compare(Shadow sum, const Listed& list, TagId fixed,
                                            bool must_carry_all) {
  TagTable& tags = shadows_.tags;
  const SumFinder::Query& query = finder_.query();
  FieldMask carried = must_carry_all ? query.listed : 0;
  finder_.for_each_term(sum, [&](const Term& term) {
    if ((tags.present(term.tag) & query.summed) != 0) carried |= tags.present(term.tag);
  });
  carried = carried == 0 ? query.listed : carried & query.listed;
  const std::map<TagId, int64_t> wanted = expected(list, carried & query.summed);
  fixed = tags.only(fixed, carried);

  std::map<TagId, int64_t> seen;
  std::optional<Problem> found;
  finder_.for_each_term(sum, [&](const Term& term) {
    if (found) return;
    const TagId tag = tags.only(term.tag, carried);
    const TagId key = tags.only(tag, query.summed);
    if (key == no_fields) {
      if ((term.inside & query.summed) == 0) return;
      found = problem(text("has a term without {}", tags.spell_names(query.summed)), &term);
    } else if (!wanted.contains(key) || wrong_fields(tags, tag, fixed) != 0) {
      found = problem(text("has the term {}, which is not listed", tags.spell(tag)), &term);
    } else if (++seen[key] > wanted.at(key) && query.over == Over::Sum) {
      found = problem(text("repeats the term {}", tags.spell(tag)), &term);
    }
  });
  for (auto term = list.terms.begin(); !found && term != list.terms.end(); ++term) {
    const TagId key = tags.only(*term, carried);
    if (seen[key] >= wanted.at(key)) continue;
    found = problem(text("lacks the term {}", tags.spell(tags.unite(key, fixed))), nullptr);
  }
  if (found) add_trail(run_, shadows_, noun(), sum, found->trail, query.summed);
  return found;
}

std::optional<Problem> TermPromise::judge(const Index& index, Shadow shadow) {
  const SumFinder::Query& query = finder_.query();
  element_ = &index;
  run_.scope.bind(promise_.indices, index);
  Listed& list = listed(index);
  const TagId fixed = list.terms.empty() ? no_fields : shadows_.tags.make(fixed_, run_.scope);
  const bool is_constant = shadows_[shadow].is_constant();
  if (!query.inner && !is_constant) {
    if (auto wrong = check_fields(run_, shadows_, promise_.tensor, index, shadow, fixed))
      return wrong;
  }
  if (query.summed == 0 || run_.skimmed) return std::nullopt;

  const std::vector<int>& sums = finder_.find(shadow);
  bool carries_all = false;
  for (const int number : sums) {
    const Summary& summary = finder_.summary(number);
    carries_all |= summary.carried == query.listed;
    if (matches(summary, list, fixed)) continue;
    if (auto wrong = compare(summary.example, list, fixed, false)) return wrong;
  }
  if (carries_all) return std::nullopt;
  if (list.terms.empty() && (query.inner || !sums.empty() || owns_summed_field_))
    return std::nullopt;
  if (!sums.empty()) return compare(finder_.summary(sums[0]).example, list, fixed, true);
  // With no sum over a summed field, the element's own terms stand in.
  if (!query.inner) return compare(shadow, list, fixed, true);
  if (is_constant || list.terms.size() == 1) return std::nullopt;
  return problem(text("over {} is missing", shadows_.tags.spell_names(query.summed)), nullptr);
}

Promises::Promises(Run& run, Shadows& shadows) : run_(run), shadows_(shadows) {
  for (const Promise& promise : run.kernel.contract.promises) {
    if (promise.terms) term_promises_.try_emplace(&promise, run, shadows, promise);
  }
}

const TagCase& Promises::case_of(const Exprs& indices, const std::vector<TagCase>& cases,
                                 const Index& index) {
  run_.scope.bind(indices, index);
  for (const TagCase& one : cases) {
    if (run_.scope(one.condition) != 0) return one;
  }
  throw InternalError("the cases of a tag must cover every element");
}

Shadow Promises::received(OpId op, const Shadows::Source& source) {
  const TensorMemory& tensor = run_.tensors[source.tensor];
  if (tensor.access() == Access::Out) {
    return shadows_.element(Node::Kind::Undefined, no_fields, op, source);
  }
  TagId tag = no_fields;
  for (const TensorTag& tagging : run_.kernel.contract.tags) {
    if (tagging.tensor != source.tensor) continue;
    const TagCase& found = case_of(tagging.indices, tagging.cases, tensor.index_of(source.offset));
    if (found.kind == TagCase::Kind::Constant) {
      return shadows_.constant(static_cast<float>(found.constant));
    }
    if (found.kind == TagCase::Kind::Garbage) {
      return shadows_.element(Node::Kind::Undefined, no_fields, op, source);
    }
    if (run_.options.consumed != nullptr) tag = shadows_.tags.make(found.fields, run_.scope);
  }
  return shadows_.element(Node::Kind::Element, tag, op, source);
}

bool Promises::has_promise(int tensor) const {
  const std::vector<Promise>& promises = run_.kernel.contract.promises;
  return std::any_of(promises.begin(), promises.end(),
                     [&](const Promise& promise) { return promise.tensor == tensor; });
}

std::optional<Problem> Promises::judge_plain(const Promise& promise, const Index& index,
                                             Shadow shadow) {
  const TagCase& found = case_of(promise.indices, promise.cases, index);
  if (found.kind == TagCase::Kind::Garbage) return std::nullopt;
  if (found.kind == TagCase::Kind::Fields) {
    return check_fields(run_, shadows_, promise.tensor, index, shadow,
                        shadows_.tags.make(found.fields, run_.scope));
  }
  if (run_.skimmed) return std::nullopt;
  const TensorMemory& tensor = run_.tensors[promise.tensor];
  const auto rounded = [&](float value) {
    return is_float(tensor.dtype()) ? round_to(tensor.dtype(), value) : value;
  };
  const Node& node = shadows_[shadow];
  const float wanted = rounded(static_cast<float>(found.constant));
  if (node.is_constant() && rounded(node.constant()) == wanted) return std::nullopt;
  // Index arithmetic has no constant shadows, so the number that was stored decides.
  if (shadow == Shadows::scalar && !is_float(tensor.dtype()) &&
      static_cast<double>(tensor.load(tensor.offset_of(index))) == found.constant) {
    return std::nullopt;
  }
  Problem problem{FindingKind::TagMismatch,
                  text("{} should be the constant {:g}", tensor.spell(index), found.constant)};
  add_trail(run_, shadows_, "the value", shadow, problem.trail);
  return problem;
}

std::optional<Problem> Promises::judge_infinity(int tensor, int64_t offset, Shadow shadow) {
  const Contract& contract = run_.kernel.contract;
  if (!contract.tensors[tensor].is_handed_on || run_.skimmed) return std::nullopt;
  if (!shadows_[shadow].is_constant() || !std::isinf(shadows_[shadow].constant()))
    return std::nullopt;
  const Index index = run_.tensors[tensor].index_of(offset);
  for (const Promise& promise : contract.promises) {
    if (promise.tensor != tensor || promise.terms) continue;
    if (case_of(promise.indices, promise.cases, index).kind != TagCase::Kind::Fields)
      return std::nullopt;
  }
  Problem problem{FindingKind::Uninitialized,
                  text("{} is {:g}, but a later launch takes it as finite",
                       run_.tensors[tensor].spell(index), shadows_[shadow].constant()),
                  "promise that constant with pv.ensures, or store a finite one",
                  {},
                  index};
  add_trail(run_, shadows_, "the value", shadow, problem.trail);
  return problem;
}

std::optional<Problem> Promises::judge(int tensor, int64_t offset, Shadow shadow) {
  if (auto problem = judge_infinity(tensor, offset, shadow)) return problem;
  const bool is_garbage = shadows_[shadow].is_garbage();
  if (!is_garbage && (run_.options.consumed == nullptr || !has_promise(tensor)))
    return std::nullopt;
  const Index index = run_.tensors[tensor].index_of(offset);
  std::optional<Problem> problem;
  if (is_garbage) {
    problem = garbage_problem(run_, shadows_, shadow, run_.tensors[tensor].spell(index));
  }
  for (const Promise& promise : run_.kernel.contract.promises) {
    if (promise.tensor != tensor) continue;
    if (is_garbage) {
      const bool allowed = !promise.terms && case_of(promise.indices, promise.cases, index).kind ==
                                                 TagCase::Kind::Garbage;
      if (allowed) return std::nullopt;
      continue;
    }
    problem = promise.terms ? term_promises_.at(&promise).judge(index, shadow)
                            : judge_plain(promise, index, shadow);
    if (!problem) continue;
    problem->trail.insert(problem->trail.begin(), {promise.span, "this is the promise it breaks"});
    break;
  }
  if (problem) problem->element = index;
  return problem;
}

}  // namespace pavo::sim
