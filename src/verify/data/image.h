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

/// Whether the instance exists and has these values.
Expr gives(const Image& image, const Assignment& instance, const Exprs& target);

/// Whether an instance of `first` and one of `second` give the same values.
Expr collide(const Image& first, const Image& second);
/// Whether two instances of the image do. `twin` is the image, renamed.
Expr repeats(Symbols& symbols, const Image& image, const Image& twin);

/// Whether some value has a remainder by a constant.
bool has_digits(const Image& image);
/// The same instances, with one binder for `size * tile + element` wherever such a sum occurs. The
/// digits of that number are then alike for every size of tile.
Image untiled(Symbols& symbols, Image image);

/// A condition that some instance meets if two give the same values: that a guessed inverse does
/// not lead back to it. With one instance, the solver finds digits far easier than with two.
/// `renaming` has all that may differ between instances.
Expr escapes_inverse(Symbols& symbols, const Image& image, const Assignment& renaming);

/// A condition that holds at least wherever no image gives `target`. The images' binders must not
/// occur in `target` or in the scope. `limits`, if known, are above the wanted targets.
Expr missed(const Scope& scope, const std::vector<Image>& images, const Exprs& target,
            const Exprs& limits = {});

}  // namespace pavo::prover::data
