#include "verify/data/term_checks.h"

#include <algorithm>

#include "base/text.h"
#include "verify/data/image.h"
#include "verify/data/inverse.h"
#include "verify/moment.h"

namespace pavo::prover::data {
namespace {

/// Whether a plain `ensures` gives the tensor's elements one of these fields.
bool promises_any(const Contract& contract, int tensor, const FieldSet& fields) {
  for (const Promise& promise : contract.promises) {
    if (promise.tensor != tensor || promise.terms) continue;
    for (const FieldId id : named_fields(promise)) {
      if (fields.contains(id)) return true;
    }
  }
  return false;
}

class Checker {
 public:
  Checker(const Promise& promise, const Delivery& element)
      : terms_(*promise.terms),
        element_(element),
        symbols_(element.scope.symbols()),
        summed_(summed_fields(terms_)),
        subject_(text("`{}`", symbols_.kernel().contract.tensors[promise.tensor].name)),
        line_(promise.span.line),
        has_own_summed_field_(promises_any(symbols_.kernel().contract, promise.tensor, summed_)) {
    Assignment values = rename(symbols_, variables_of(terms_.binders));
    values.merge(assign(promise.indices, element.index));
    binders_ = substitute(terms_.binders, values);
    listed_ = in_bounds(binders_) && substitute(terms_.condition, values);
    for (const Field& field : terms_.fields) fields_[field.id] = substitute(field.value, values);
  }

  void check(const Sums& sums, const Sum& own_terms) {
    const Expr is_literal = element_.content.is_literal();
    std::vector<Sum> spoken_of = terms_.inner ? sums.nested : sums.beside;
    restrict(spoken_of, !is_literal);
    std::erase_if(spoken_of, [&](const Sum& sum) { return !speaks_of(terms_, sum); });
    // An element that is 0 is its open sum with no terms.
    const Sum* open = sums.open_sum(function_of(terms_.over));
    const bool is_open = !terms_.inner && open != nullptr && speaks_of(terms_, *open);
    if (is_open) {
      Sum& own = *spoken_of.insert(spoken_of.begin(), *open);
      own.guard = own.guard && !is_other_literal();
    }
    if (terms_.inner) {
      note_witnesses(is_literal);
    } else {
      for (const Sum& sum : spoken_of) note_instances(sum);
      add_stand_in(spoken_of, own_terms);
    }

    std::vector<Sum> complete;
    for (const Sum& sum : spoken_of) {
      const Scope scope = element_.scope.given(sum.guard);
      if (scope.never(1)) continue;
      const Outcome outcome = check_sum(scope, sum);
      if (is_open && &sum == spoken_of.data() && outcome.proved)
        inherit_fields(sum, outcome.carried);
      if (outcome.carried.size() == fields_.size()) complete.push_back(sum);
    }
    const bool evident = terms_.inner && is_in_every_term(complete, sums.open_sum(Function::Add));
    prove(FindingKind::Coverage, evident ? 0 : with_listed_term(lacks_all(complete)),
          text("{} has {} that carries every field listed at line {}", subject_, noun(), line_));
    if (!terms_.inner) check_fixed_fields();
  }

 private:
  struct Outcome {
    FieldSet carried;  ///< The listed fields that the sum's terms carry.
    bool proved = false;
  };

  /// Where the element is a literal that is not an empty sum.
  Expr is_other_literal() const {
    Content others = element_.content;
    others.literals.erase(identity_of(function_of(terms_.over)));
    return others.is_literal();
  }

  /// Where the element is a sum with the listed terms, it has the fields that they carry and that
  /// no merge consumes. Knowing so spares the solver the search for a term.
  void inherit_fields(const Sum& sum, const FieldSet& carried) {
    for (const FieldId id : carried) {
      if (!sum.over.contains(id)) inherited_.emplace(id, sum.guard);
    }
  }

  std::string noun() const {
    const bool adds = terms_.over == Promise::Over::Sum;
    return text("{} {}", terms_.inner ? "an inner" : "a",
                adds ? "sum" : name(function_of(terms_.over)));
  }

  bool prove(FindingKind kind, const Expr& violation, std::string claim) const {
    return element_.scope.session().prove(
        {.kind = kind, .span = element_.span, .claim = std::move(claim), .violation = violation});
  }

  /// Notes the trips and lanes that should bring in the list's arbitrary entry.
  void note_instances(const Sum& sum) {
    for (const Family& family : sum.families) {
      Exprs values;
      Exprs targets;
      for (const FieldId id : summed_) {
        if (!family.fields.contains(id)) continue;
        values.push_back(family.fields.at(id).value);
        targets.push_back(fields_.at(id));
      }
      const Assignment instance = invert(symbols_, family.binders, values, targets);
      for (const Expr& value : substitute(variables_of(family.binders), instance)) {
        const bool is_new =
            std::find(instances_.begin(), instances_.end(), value) == instances_.end();
        constexpr size_t most_instances = 6;
        if (is_new && instances_.size() < most_instances) instances_.push_back(value);
      }
    }
  }

  /// Where the element has none of these sums, and should have one.
  Expr lacks_all(const std::vector<Sum>& sums) const {
    const Expr exempt = terms_.inner ? element_.content.is_literal() : 0;
    Scope lacking = element_.scope.given(listed_ && !exempt);
    for (const Sum& sum : sums) {
      lacking = lacking.given(!exists(sum));
      if (lacking.never(1)) break;
    }
    return lacking.assumed();
  }

  /// Whether the element is `outer`, and one of the inner sums exists whenever a term of that does.
  /// With no terms it is 0, and needs none. This spares the solver the search for a term.
  bool is_in_every_term(const std::vector<Sum>& inner, const Sum* outer) const {
    const Scope scope = element_.scope.given(listed_ && !element_.content.is_literal());
    if (outer == nullptr || !scope.always(outer->guard)) return false;
    return std::all_of(outer->families.begin(), outer->families.end(), [&](const Family& family) {
      Exprs found;
      for (const Sum& sum : inner) {
        if (sum.binders.size() != family.binders.size()) continue;
        const Assignment same = assign(variables_of(sum.binders), variables_of(family.binders));
        found.push_back(in_bounds(sum.binders, same) && substitute(sum.guard, same));
      }
      return scope.given(family.guard).always(any_of(found));
    });
  }

  /// The term that keeps the element from being a literal is one that has the inner sums.
  void note_witnesses(const Expr& is_literal) {
    for (const Expr& use : collect(is_literal, Expr::Kind::Apply)) {
      if (has_unknown(use)) instances_.push_back(use);
    }
  }

  /// Where the masks follow no pattern, only a listed term shows that a reduction has any term.
  Expr with_listed_term(const Expr& violation) const {
    const Expr informed = element_.scope.trying(instances_, violation);
    return informed == violation || element_.scope.session().impossible(violation) ? violation
                                                                                   : informed;
  }

  Expr exists(const Sum& sum) const {
    Expr some = sum.guard;
    for (size_t i = sum.binders.size(); i-- > 0;)
      some = element_.scope.exists(sum.binders[i], some);
    return some;
  }

  /// A literal has no fields, but what is wrong with it is that it has no terms.
  void check_fixed_fields() const {
    for (const auto& [id, promised] : fields_) {
      if (summed_.contains(id)) continue;
      FieldState own = field_of(element_.content.fields, id);
      if (inherited_.contains(id)) own.present = own.present || inherited_.at(id);
      const Expr wrong = !(own.clean() && equal(own.value, promised));
      const Expr applies = element_.scope.assumed() && listed_ && !element_.content.is_literal();
      prove(FindingKind::TagMismatch, with_listed_term(applies && wrong),
            text("{} carries the `{}` promised at line {}", subject_,
                 symbols_.kernel().contract.fields[id], line_));
    }
  }

  /// With a single term nothing is consumed or mixed, so the element's own terms stand in for a
  /// sum.
  void add_stand_in(std::vector<Sum>& sums, Sum own_terms) const {
    Expr none = 1;
    for (const Sum& sum : sums) none = none && !exists(sum);
    own_terms.guard = none && !element_.content.is_literal();
    // Under an empty list, a summed field that the element is promised to have is not a term's.
    Expr matters = listed_;
    if (has_own_summed_field_) {
      own_terms.guard =
          own_terms.guard && substitute(listed_, rename(symbols_, variables_of(binders_)));
    } else {
      for (const Family& family : own_terms.families) {
        matters = matters || (family.guard && has_summed_field(family));
      }
    }
    if (element_.scope.never(with_listed_term(element_.scope.assumed() && matters && none))) return;
    sums.push_back(std::move(own_terms));
  }

  Expr has_summed_field(const Family& family) const {
    Exprs cases;
    for (const FieldId id : summed_) cases.push_back(field_of(family.fields, id).present);
    return any_of(cases);
  }

  Outcome check_sum(const Scope& scope, const Sum& sum) const {
    std::vector<Family> families = sum.families;
    Exprs extra;
    for (Family& family : families) {
      const bool is_bias = std::none_of(summed_.begin(), summed_.end(),
                                        [&](FieldId id) { return family.through.contains(id); });
      const Expr summed = has_summed_field(family);
      if (!is_bias) extra.push_back(family.guard && !summed);
      family.guard = family.guard && summed;
      // A factor's field fills in where a term lacks its own, and would hide the term's index.
      for (auto& [id, state] : family.fields) {
        if (summed_.contains(id)) state.value = scope.given(family.guard).prune(state.value);
      }
    }
    restrict(families, 1);
    const FieldSet carried = carried_fields(scope, families);

    std::vector<Image> images;
    for (const Family& family : families) {
      extra.push_back(family.guard && !is_listed(family, carried));
      images.push_back({family.binders, family.guard, summed_values(family.fields, carried)});
    }
    const std::string what = text("{} in {}", noun(), subject_);
    bool proved = prove(FindingKind::Coverage, scope.assumed() && any_of(extra),
                        text("{} has no term but those listed at line {}", what, line_));
    if (terms_.over == Promise::Over::Sum) {
      proved &= prove(FindingKind::Coverage, scope.assumed() && repeated(images),
                      text("{} has no term twice", what));
    }
    Fields wanted;
    for (const auto& [id, value] : fields_) wanted[id].value = value;
    const Scope in_list = scope.given(listed_);
    proved &= prove(FindingKind::Coverage,
                    in_list.assumed() && missed(in_list, images, summed_values(wanted, carried)),
                    text("{} has every term listed at line {}", what, line_));
    return {carried, proved};
  }

  FieldSet carried_fields(const Scope& scope, const std::vector<Family>& families) const {
    FieldSet carried;
    for (const auto& [id, promised] : fields_) {
      Exprs somewhere;
      for (const Family& family : families) {
        somewhere.push_back(family.guard && field_of(family.fields, id).present);
      }
      if (!scope.never(any_of(somewhere))) carried.insert(id);
    }
    return carried;
  }

  Exprs summed_values(const Fields& fields, const FieldSet& carried) const {
    Exprs values;
    for (const FieldId id : carried) {
      if (summed_.contains(id)) values.push_back(field_of(fields, id).value);
    }
    return values;
  }

  Expr is_listed(const Family& family, const FieldSet& carried) const {
    Exprs promised;
    Exprs actual;
    Expr clean = 1;
    for (const FieldId id : carried) {
      const FieldState state = field_of(family.fields, id);
      promised.push_back(fields_.at(id));
      actual.push_back(state.value);
      clean = clean && state.clean();
    }
    const Assignment entry = invert(symbols_, binders_, promised, actual);
    return clean && in_bounds(binders_, entry) && substitute(listed_, entry) &&
           all_equal(substitute(promised, entry), actual);
  }

  Expr repeated(const std::vector<Image>& images) const {
    Exprs collisions;
    for (size_t later = 0; later < images.size(); ++later) {
      Assignment renaming;
      const Image second = renamed(symbols_, images[later], renaming);
      collisions.push_back(repeats(symbols_, images[later], second));
      for (size_t earlier = 0; earlier < later; ++earlier) {
        collisions.push_back(collide(images[earlier], second));
      }
    }
    return any_of(collisions);
  }

  const Promise::Terms& terms_;
  const Delivery& element_;
  Symbols& symbols_;
  FieldSet summed_;
  std::string subject_;
  int line_;
  bool has_own_summed_field_;
  // The list, for this element.
  Binders binders_;
  Expr listed_;
  std::map<FieldId, Expr> fields_;
  Exprs instances_;
  std::map<FieldId, Expr> inherited_;  ///< Where the element is known to have a field.
};

}  // namespace

void check_terms(const Promise& promise, const Delivery& element, const Sums& sums,
                 const Sum& own_terms) {
  Checker(promise, element).check(sums, own_terms);
}

}  // namespace pavo::prover::data
