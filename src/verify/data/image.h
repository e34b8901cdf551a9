// "Exactly once", without quantifiers: no two instances give the same value, and each wanted value
// is given by one. The instances are the elements that stores write, or the terms of a sum.
#pragma once

#include "verify/data/scope.h"

namespace pavo::prover::data {

/// The values that some expressions take over the binders, where the guard holds.
struct Image {
  Binders binders;
  Expr guard;
  Exprs values;
};

/// The same over new variables, which are added to `renaming`.
Image renamed(Symbols& symbols, const Image& image, Assignment& renaming);

/// Whether an instance of `first` and one of `second` give the same values. If `second` is a
/// renamed `first`, the instances must differ.
Expr collide(const Image& first, const Image& second, bool twins);

/// A condition that holds at least wherever no image gives `target`. The images' binders must not
/// occur in `target` or in the scope. `limits`, if known, are above the wanted targets.
Expr missed(const Scope& scope, const std::vector<Image>& images, const Exprs& target,
            const Exprs& limits = {});

}  // namespace pavo::prover::data
