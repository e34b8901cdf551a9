#include "regalloc/mir_lanes.h"

#include <set>

#include "base/text.h"
#include "regalloc/scan.h"

namespace pavo::regalloc::mir {
namespace {

bool writes_mask(const Statement& statement) {
  return std::ranges::any_of(statement.operands, [&](const Operand& operand) {
    // LLVM pins a copy of the mask in place with a write that never happens.
    return operand.is_write && operand.name.starts_with("$exec") &&
           !(statement.opcode == "COPY" && operand.is_implicit);
  });
}

bool has_operand(const Statement& statement, size_t position, std::string_view name) {
  return position < statement.operands.size() && statement.operands[position].name == name;
}

bool forces_all_lanes(const Statement& statement) {
  return is_one_of(statement.opcode, {"ENTER_STRICT_WWM", "S_OR_SAVEEXEC_B64"}) &&
         has_operand(statement, 1, "-1");
}

bool only_switches_on(const Statement& statement) {
  return statement.opcode == "S_OR_SAVEEXEC_B64" ||
         (statement.opcode.starts_with("S_OR_B64") && has_operand(statement, 1, "$exec"));
}

/// It sets the mask to one that was saved.
bool restores(const Statement& statement) {
  return is_one_of(statement.opcode, {"S_MOV_B64", "COPY", "EXIT_STRICT_WWM"}) &&
         has_operand(statement, 0, "$exec") && statement.operands.size() > 1 &&
         statement.operands[1].kind == Operand::Kind::Physical;
}

bool resumes(const Statement& statement) {
  return only_switches_on(statement) || restores(statement);
}

class Cutter {
 public:
  explicit Cutter(const Document& document) : document_(document) {}

  Segments cut() {
    for (const Block& block : document_.blocks) {
      result_.first_of_block.push_back(static_cast<int>(segments_.size()));
      cut(block);
    }
    result_.first_of_block.push_back(static_cast<int>(segments_.size()));
    for (size_t block = 0; block < document_.blocks.size(); ++block) {
      for (const int successor : document_.blocks[block].successors) {
        segments_[result_.first_of_block[block + 1] - 1].successors.push_back(
            result_.first_of_block[successor]);
      }
    }
    result_.first_of_block.pop_back();

    for (const auto& [segment, change] : changes_) {
      if (!resumes(*change)) find_resumptions(segment);
    }
    for (const auto& [segment, change] : changes_) {
      if (resumes(*change) && !resuming_.contains(segment)) refuse(*change);
    }
    return std::move(result_);
  }

 private:
  [[noreturn]] void refuse(const Statement& statement) const {
    document_.refuse(statement.line, "cannot tell which lanes are active after this",
                     "only LLVM's own branches, loops and whole-wave regions may write $exec");
  }

  void cut(const Block& block) {
    segments_.emplace_back();
    const Statement* forced = nullptr;
    for (const Statement& statement : block.statements) {
      segments_.back().steps.push_back({&statement, forced != nullptr});
      if (!writes_mask(statement)) continue;
      if (forced != nullptr) {
        if (!restores(statement) || statement.operands[1].name != forced->operands[0].name)
          refuse(statement);
        forced = nullptr;
      } else if (forces_all_lanes(statement)) {
        forced = &statement;
      } else {
        const int next = static_cast<int>(segments_.size());
        changes_[next - 1] = &statement;
        segments_.back().successors = {next};
        segments_.emplace_back();
      }
    }
    if (forced != nullptr) refuse(*forced);
  }

  /// Where the wave goes if the change that ends `segment` leaves no lane. None without a branch.
  std::optional<int> path_of_no_lanes(int segment) const {
    const Segment& rest = segments_[segment + 1];
    for (const auto& [statement, is_whole_wave] : rest.steps) {
      if (!starts_with_any(statement->opcode, {"S_CBRANCH_EXEC", "SI_WATERFALL_LOOP"})) continue;
      if (statement->operands.empty()) refuse(*statement);
      const int target =
          result_
              .first_of_block[document_.block_named(statement->operands[0].name, statement->line)];
      if (statement->opcode == "S_CBRANCH_EXECZ") return target;
      if (rest.successors.size() != 2) refuse(*statement);
      return rest.successors[rest.successors[0] == target ? 1 : 0];
    }
    return std::nullopt;
  }

  /// The segments that can be reached from `start`, going on from those for which `passes` holds.
  template <typename Passes>
  std::set<int> reach(int start, const Passes& passes) const {
    std::set<int> seen = {start};
    for (std::vector<int> pending = {start}; !pending.empty();) {
      const int segment = pending.back();
      pending.pop_back();
      if (!passes(segment)) continue;
      for (const int successor : segments_[segment].successors) {
        if (seen.insert(successor).second) pending.push_back(successor);
      }
    }
    return seen;
  }

  void find_resumptions(int segment) {
    const Statement& change = *changes_.at(segment);
    const std::optional<int> skip = path_of_no_lanes(segment);
    // A waterfall loop serves some lanes with no branch, and then swaps them for the rest.
    if (!skip && change.opcode != "S_AND_SAVEEXEC_B64") refuse(change);
    std::set<int> ends;
    for (const int reached :
         reach(skip.value_or(segment + 1), [&](int each) { return !changes_.contains(each); })) {
      const auto next = changes_.find(reached);
      if (next == changes_.end()) continue;
      if (skip ? !resumes(*next->second) : next->second->opcode != "S_XOR_B64_term") refuse(change);
      ends.insert(reached);
      resuming_.insert(reached);
      segments_[segment].resumptions.push_back(reached + 1);
    }
    // If the wave could get round those places, the lanes might come back at some other.
    const auto is_passed = [&](int each) { return !ends.contains(each); };
    for (const int reached : reach(segment + 1, is_passed)) {
      for (const auto& [statement, is_whole_wave] : segments_[reached].steps) {
        if (!ends.empty() && statement->opcode.starts_with("S_ENDPGM")) refuse(change);
      }
    }
  }

  const Document& document_;
  Segments result_;
  std::vector<Segment>& segments_ = result_.segments;
  std::map<int, const Statement*> changes_;  ///< By the segment that each ends.
  std::set<int> resuming_;                   ///< Those of them that bring lanes back.
};

}  // namespace

Segments cut_at_mask_changes(const Document& document) { return Cutter(document).cut(); }

}  // namespace pavo::regalloc::mir
