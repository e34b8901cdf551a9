// Takes a kernel that a model wrote into a user's file, which the user will import.
//
// The user's own text is never changed. The kernel, and any constants and helpers that it needs,
// are printed from their syntax trees below the original, under names that nothing else in the file
// uses. Python then evaluates only plain constants that the front end has evaluated too.
#pragma once

#include <stdexcept>
#include <string>

#include "rewrite/draft.h"

namespace pavo::rewriting {

/// The reply has code that would run on import, or that the front end would skip.
class Forbidden : public UserError {
 public:
  Forbidden(Span span, std::string message);
};

/// What a model is shown of a file: the kernel and the definitions that it uses, with no host code
/// and no fallback.
std::string excerpt(const Subject& subject, const std::string& source);

/// `base` is the original with its fallback. `current` is the file that the model saw an excerpt
/// of, whose definitions the reply need not repeat. Throws Forbidden, or another UserError.
std::string graft(const Subject& subject, const std::string& base, const std::string& current,
                  const std::string& reply);

}  // namespace pavo::rewriting
