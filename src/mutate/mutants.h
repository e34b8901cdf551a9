// A seeded stream of mutants of one kernel, each of which compiles and differs from all before it.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/thread.h"
#include "mutate/edits.h"
#include "mutate/random.h"

namespace pavo::mutate {

struct Subject {
  std::string source;
  std::string edits;  ///< What was changed, on one line.
  tile::Kernel kernel;
  thread::Program program;  ///< The General variant.
  bool edits_contract = false;
};

/// The first kernel of a file. Throws a UserError if it does not compile.
Subject compile_subject(const std::string& path, const std::string& source);

class Mutants {
 public:
  Mutants(std::string path, const std::string& source, uint64_t seed);

  const Subject& original() const { return original_; }
  /// Empty once new mutants have become too rare. An internal error in the compiler is thrown as
  /// one, with the edits that caused it; the stream can go on afterwards.
  std::optional<Subject> next();

 private:
  std::vector<Edit> draw();

  std::string path_;
  Subject original_;
  Random random_;
  /// So that the few waits and barriers are edited as often as the many indices.
  std::map<std::string, std::vector<Edit>> families_;
  std::set<uint64_t> seen_;
};

}  // namespace pavo::mutate
