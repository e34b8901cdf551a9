// `pv.tag` and `pv.ensures`: what an element holds when the kernel starts, and must when it ends.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "sim/check/terms.h"

namespace pavo::sim {

/// An `ensures` that lists terms.
class TermPromise {
 public:
  TermPromise(Run& run, Shadows& shadows, const Promise& promise);

  std::optional<Problem> judge(const Index& index, Shadow shadow);

 private:
  /// The listed terms of an element, by their summed fields.
  struct Listed {
    std::vector<TagId> terms;
    std::map<FieldMask, TermCount> counts;  ///< By the summed fields that a sum carries.
  };

  Listed& listed(const Index& index);
  std::map<TagId, int64_t> expected(const Listed& list, FieldMask carried);
  bool matches(const Summary& summary, Listed& list, TagId fixed);
  std::optional<Problem> compare(Shadow sum, const Listed& list, TagId fixed, bool must_carry_all);
  std::string noun() const;
  Problem problem(const std::string& complaint, const Term* term) const;

  Run& run_;
  Shadows& shadows_;
  const Promise& promise_;
  std::vector<Field> summed_;
  std::vector<Field> fixed_;
  SumFinder finder_;
  std::vector<bool> shapes_list_;  ///< For each index, whether the list depends on it.
  std::map<Index, Listed> lists_;
  /// A plain `ensures` gives the element itself a summed field, so it is no term for having one.
  bool owns_summed_field_ = false;
  const Index* element_ = nullptr;  ///< The one being judged.
};

class Promises {
 public:
  Promises(Run& run, Shadows& shadows);

  /// The shadow of an element that the kernel has not written, as `op` reads it.
  Shadow received(OpId op, const Shadows::Source& source);
  bool has_promise(int tensor) const;
  /// What is wrong with this as the last value of an output's element, if anything.
  std::optional<Problem> judge(int tensor, int64_t offset, Shadow shadow);

 private:
  const TagCase& case_of(const Exprs& indices, const std::vector<TagCase>& cases,
                         const Index& index);
  std::optional<Problem> judge_infinity(int tensor, int64_t offset, Shadow shadow);
  std::optional<Problem> judge_plain(const Promise& promise, const Index& index, Shadow shadow);

  Run& run_;
  Shadows& shadows_;
  std::map<const Promise*, TermPromise> term_promises_;
};

}  // namespace pavo::sim
