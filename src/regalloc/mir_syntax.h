// LLVM's machine IR as text: its functions, blocks, instructions and operands. Nothing here knows
// what they mean. Every view points into the source file, so that the text can be edited in place.
#pragma once

#include <map>

#include "regalloc/function.h"

namespace pavo::regalloc::mir {

inline constexpr const char* how_to_make_it =
    "give the LLVM IR or HIP source instead, or make the machine IR with "
    "`llc-19 -O3 -mcpu=gfx942 -stop-before=greedy,1 KERNEL.ll`";

struct Operand {
  enum class Kind : uint8_t { Virtual, Physical, Block, Other };
  Kind kind = Kind::Other;
  std::string_view text;            ///< With its flags.
  std::string_view name;            ///< "%12", "$vgpr0_vgpr1", "%bb.3", or else the whole text.
  std::string_view subregister;     ///< Such as "sub2_sub3".
  std::string_view register_class;  ///< If it is written here.
  bool is_write = false;
  bool is_implicit = false;
  bool is_undef = false;
  bool is_early = false;
  std::optional<int> tied_to;
};

struct Statement {
  int line = 0;
  std::string_view text;  ///< The whole line.
  std::string_view opcode;
  std::vector<Operand> operands;
  bool is_bundled = false;  ///< With the one before.
};

struct Block {
  int line = 0;
  std::string_view header;    ///< The whole line.
  std::string_view live_ins;  ///< The whole line, or empty.
  std::vector<int> successors;
  std::vector<Statement> statements;
};

struct Document {
  std::shared_ptr<const SourceFile> source;
  std::string_view name;
  std::string_view module;      ///< The LLVM IR that opens the file, or empty.
  std::string_view text;        ///< From this function's `---` to its `...`.
  std::string_view properties;  ///< The part of `text` before the body.
  std::map<std::string_view, std::string_view> classes;  ///< By number, as `registers:` lists them.
  std::vector<Block> blocks;
  std::map<int, int> block_numbered;

  /// The rest of the line after `KEY:` among the properties, without quotes.
  std::string_view property(std::string_view key) const;
  /// The position in `blocks` of what "%bb.3" names.
  int block_named(std::string_view block, int line) const;
  /// Throws a UserError about that line. The default hint says how to make good input.
  [[noreturn]] void refuse(int line, std::string message, std::string hint = {}) const;
};

/// A function's name and text, for each that the file has.
std::vector<std::pair<std::string_view, std::string_view>> functions_in(std::string_view file);

/// The function of this name or, if that is empty, the only one.
Document parse(const std::shared_ptr<const SourceFile>& source, std::string_view kernel);

/// Consecutive registers, or consecutive components of a value.
struct Run {
  Register first;
  int count = 0;

  auto operator<=>(const Run&) const = default;
};

/// For "$vgpr4_vgpr5" or "$agpr0". None for a register of another kind.
std::optional<Run> vector_registers(const Document& document, std::string_view name, int line);
/// For "sub2_sub3". The bank means nothing.
std::optional<Run> components_named(std::string_view subregister);
std::string spell(Run registers);

}  // namespace pavo::regalloc::mir
