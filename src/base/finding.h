// What Pavo tells a user is wrong, and the two kinds of exception that it throws.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/source.h"

namespace pavo {

enum class FindingKind : uint8_t {
  TagMismatch,
  Coverage,
  Bounds,
  Uninitialized,
  Race,
  AsyncUse,
  Deadlock,
  Arithmetic,
  Vacuous,
  Resource,
  Type,
  Syntax,
  Usage,  ///< A bad command line, file or launch argument.
};

/// The stable name in reports, such as "tag-mismatch".
std::string_view name(FindingKind kind);
/// Whether a finding of this kind is shown by running the kernel, rather than by reading it.
bool needs_witness(FindingKind kind);

using NamedIntegers = std::vector<std::pair<std::string, int64_t>>;

/// The contents of an integer input: `fill` everywhere but at the listed elements.
struct WitnessInput {
  struct Element {
    std::vector<int64_t> index;
    int64_t value = 0;
  };
  std::string tensor;
  int64_t fill = 0;
  std::vector<Element> elements;
};

/// A launch that goes wrong, and the place in it. What does not apply is left empty.
struct Witness {
  NamedIntegers shape;
  NamedIntegers scalars;
  std::vector<WitnessInput> inputs;
  std::optional<int64_t> blocks;
  std::vector<int64_t> item;
  NamedIntegers iteration;  ///< Loop variables, outermost first.
  std::string role;         ///< Such as "math[0]".
  std::optional<int64_t> thread;
  std::vector<int64_t> element;
  bool replayed = false;
};

/// A further fact about a finding: a line that a value came through, or a race's other access.
struct Note {
  Span span;
  std::string text;
};

struct Finding {
  FindingKind kind = FindingKind::Type;
  Span span;
  std::string message;
  std::string hint;
  std::vector<Note> trail;
  std::optional<Witness> witness;
};

/// A finding as people read it, in the manner of rustc. `severity` is the first word.
std::string render(const Finding& finding, std::string_view severity = "error");

/// The user's input is at fault. `what()` is the rendered finding.
class UserError : public std::runtime_error {
 public:
  explicit UserError(Finding finding);
  UserError(FindingKind kind, Span span, std::string message, std::string hint = {});
  const Finding& finding() const { return finding_; }

 private:
  Finding finding_;
};

/// Pavo is at fault.
class InternalError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Throws an InternalError unless `condition` holds. Never compiled out.
inline void expect(bool condition, const char* what) {
  if (!condition) throw InternalError(what);
}

}  // namespace pavo
