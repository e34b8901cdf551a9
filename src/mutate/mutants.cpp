#include "mutate/mutants.h"

#include "base/text.h"
#include "front/front.h"
#include "ir/tile_print.h"
#include "lower/lower.h"

namespace pavo::mutate {
namespace {

constexpr int most_attempts = 3000;
/// One mutant in this many has two edits, which may hide each other.
constexpr int64_t double_edit_rarity = 5;

tile::Kernel first_kernel(const std::string& path, const std::string& source) {
  const front::Module module = front::Module::from_text(path, source);
  const std::vector<std::string> names = module.kernel_names();
  return module.build(names.empty() ? "" : names.front());
}

}  // namespace

Subject compile_subject(const std::string& path, const std::string& source) {
  Subject subject{source, "", first_kernel(path, source)};
  subject.program = lower(subject.kernel, default_target(), Variant::General);
  return subject;
}

Mutants::Mutants(std::string path, const std::string& source, uint64_t seed)
    : path_(std::move(path)),
      original_(compile_subject(path_, source)),
      random_(seed ^ fingerprint(original_.kernel.name)) {
  original_.source = original_.kernel.span.file->text;
  for (Edit& edit : possible_edits(original_.source)) families_[edit.family].push_back(edit);
  seen_.insert(fingerprint(to_string(original_.kernel)));
}

std::vector<Edit> Mutants::draw() {
  std::vector<Edit> edits = {pick(random_, pick(random_, families_).second)};
  if (random_.below(double_edit_rarity) != 0) return edits;
  const Edit& second = pick(random_, pick(random_, families_).second);
  if (!overlap(edits[0], second)) edits.push_back(second);
  return edits;
}

std::optional<Subject> Mutants::next() {
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    const std::vector<Edit> edits = draw();
    Subject mutant{
        apply_edits(original_.source, edits),
        join(edits, " and ", [&](const Edit& edit) { return describe(edit, original_.source); })};
    for (const Edit& edit : edits) mutant.edits_contract |= edit.family == "contract";
    if (!seen_.insert(fingerprint(mutant.source)).second) continue;
    try {
      mutant.kernel = first_kernel(path_, mutant.source);
      if (!seen_.insert(fingerprint(to_string(mutant.kernel))).second) continue;
      mutant.program = lower(mutant.kernel, default_target(), Variant::General);
      return mutant;
    } catch (const UserError&) {
      continue;
    } catch (const std::exception& error) {
      throw InternalError(text("{}: {}", mutant.edits, error.what()));
    }
  }
  return std::nullopt;
}

}  // namespace pavo::mutate
