// Shows that the contract admits a launch, by building one.
#include "base/text.h"
#include "verify/analyses.h"
#include "verify/sums.h"
#include "verify/witness.h"

namespace pavo::prover {
namespace {

/// The requirement at the first and the last values of its binders.
Expr at_its_ends(const Requirement& requirement) {
  Exprs variables;
  Exprs first;
  Exprs last;
  for (const Binder& binder : requirement.binders) {
    first.push_back(substitute(binder.start, replacing(variables, first)));
    last.push_back(substitute(binder.stop - 1, replacing(variables, last)));
    variables.push_back(binder.variable);
  }
  return instance_of(requirement, first) && instance_of(requirement, last);
}

/// Reports the first requirement that contradicts those before it.
void report_contradiction(Session& session) {
  const Contract& contract = session.kernel().contract;
  Expr so_far = shapes_are_valid(contract);
  const auto is_impossible = [&](const Expr& condition) {
    return session.premises().check_alone(condition).answer == smt::Answer::No;
  };
  if (is_impossible(so_far)) {
    return session.invalid({FindingKind::Vacuous, session.kernel().span,
                            "some tensor has a negative extent, whatever the dims are"});
  }
  for (const Requirement& requirement : contract.requirements) {
    so_far = so_far && at_its_ends(requirement);
    const bool is_last = &requirement == &contract.requirements.back();
    if (!is_impossible(so_far) && (!is_last || session.shape_is_fixed())) continue;
    const bool alone = is_impossible(at_its_ends(requirement));
    return session.invalid(
        {FindingKind::Vacuous, requirement.span,
         text("no launch meets `{}`{}", requirement.source,
              alone ? "" : " and the rest of the contract"),
         "a kernel that cannot be launched has nothing to prove; dims are at least 1 unless "
         "declared with `min=0`"});
  }
  for (const Requirement& requirement : contract.requirements) {
    if (!is_impossible(session.premises().with_fixed_values(at_its_ends(requirement)))) continue;
    throw UserError(FindingKind::Usage, requirement.span,
                    text("the given shape breaks `{}`", requirement.source));
  }
  throw UserError(FindingKind::Usage, session.kernel().span,
                  "the kernel's contract admits no launch of the given shape");
}

}  // namespace

bool check_requirements(Session& session) {
  const std::vector<Requirement>& requirements = session.kernel().contract.requirements;
  Exprs ends;
  for (const Requirement& requirement : requirements) ends.push_back(at_its_ends(requirement));
  Expr condition = all_of(ends);
  if (session.impossible(condition)) {
    report_contradiction(session);
    return false;
  }
  if (requirements.empty()) return true;

  // The least dims may be too tight for a requirement on contents, such as distinct values.
  for (const int64_t least : {0, 2, 8, 256}) {
    for (const Expr& dim : session.kernel().contract.dims) {
      const Expr further = condition && dim >= least;
      if (session.possible(further) == Session::Answer::Yes) condition = further;
    }
    if (smallest_example(session.premises(), condition)) {
      session.proved(FindingKind::Vacuous);
      return true;
    }
  }
  if (!session.shape_is_fixed()) {
    session.undecided(FindingKind::Vacuous, requirements.back().span,
                      "could not find a launch that meets every `pv.requires`");
  }
  return true;
}

}  // namespace pavo::prover
