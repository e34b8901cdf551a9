#include "regalloc/ptx.h"

#include <cctype>
#include <map>

#include "regalloc/asynchrony.h"
#include "regalloc/handover.h"
#include "regalloc/kernel_choice.h"
#include "regalloc/occupancy.h"
#include "regalloc/opcodes.h"
#include "regalloc/scan.h"

namespace pavo::regalloc {
namespace {

constexpr int most_registers = 255;
constexpr int predicates = 7;
constexpr int most_warps = 16;  // For each quarter of a multiprocessor.

/// These write their first operand, unless it is an address.
constexpr std::string_view opcodes_with_results =
    "abs activemask add addc and atom bfe bfi bfind bmsk brev clz cnot copysign cos createpolicy "
    "cvt cvta div dp2a dp4a elect ex2 fma fns getctarank isspacep ld ldmatrix ldu lg2 lop3 mad "
    "mad24 madc mapa match max mbarrier min mma mov movmatrix mul mul24 neg not or popc prmt rcp "
    "redux rem rsqrt sad selp set setp shf shfl shl shr sin slct sqrt sub subc szext tanh testp "
    "vote xor";
constexpr std::string_view opcodes_without_results =
    "applypriority bar barrier bra brkpt cp discard exit fence griddepcontrol membar nanosleep "
    "pmevent prefetch prefetchu red ret setmaxnreg st stmatrix tensormap trap wgmma";

bool is_listed(std::string_view word, std::string_view list) {
  return contains(text(" {} ", list), text(" {} ", word));
}

bool is_special_register(std::string_view name) {
  return starts_with_any(name, {"%tid", "%ntid", "%ctaid", "%nctaid", "%lane", "%warp", "%nwarp",
                                "%smid", "%nsmid", "%gridid", "%cluster", "%ncluster", "%clock",
                                "%globaltimer", "%dynamic_smem", "%total_smem", "%is_explicit"});
}

struct Token {
  std::string_view text;
  int line = 0;
};

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || contains("_$%.", {&letter, 1});
}

std::vector<Token> tokens_of(std::string_view rest) {
  std::vector<Token> tokens;
  for (int line = 1; !rest.empty();) {
    const auto through = [&](std::string_view end) {
      const size_t place = rest.find(end, 1);
      return place == std::string_view::npos ? rest.size() : place + end.size();
    };
    size_t length = 1;
    if (rest.starts_with("//")) length = through("\n");
    if (rest.starts_with("/*")) length = through("*/");
    if (rest.starts_with('"')) length = through("\"");
    while (is_in_word(rest[0]) && length < rest.size()) {
      if (rest.substr(length).starts_with("::")) {
        length += 2;
      } else if (is_in_word(rest[length])) {
        ++length;
      } else {
        break;
      }
    }
    const std::string_view piece = rest.substr(0, length);
    if (!starts_with_any(piece, {"//", "/*", " ", "\t", "\r", "\n"}))
      tokens.push_back({piece, line});
    line += static_cast<int>(std::ranges::count(piece, '\n'));
    rest.remove_prefix(length);
  }
  return tokens;
}

class Reader {
 public:
  explicit Reader(const std::shared_ptr<const SourceFile>& source)
      : tokens_(tokens_of(source->text)), function_{.source = source} {}

  Function read(std::string_view kernel) {
    std::vector<std::string_view> names;
    std::vector<size_t> starts;
    for (size_t position = 0; position + 1 < tokens_.size(); ++position) {
      if (tokens_[position].text == ".target") function_.machine.name = tokens_[position + 1].text;
      if (tokens_[position].text != ".entry" || !has_body(position)) continue;
      names.push_back(tokens_[position + 1].text);
      starts.push_back(position);
    }
    if (names.empty()) refuse(0, text("`{}` has no `.entry`", function_.source->path));
    const size_t chosen = choose_kernel(names, kernel, function_.source->path);
    function_.name = names[chosen];
    position_ = starts[chosen];
    read_heading();
    read_body();
    link_branches();
    hold_until_waited_for(function_, asynchrony_);
    describe_machine();
    return std::move(function_);
  }

 private:
  struct Declaration {
    Value value;
    int count = 0;  ///< For `%r<5>`; 0 for a single name.
  };
  struct Scope {
    int parent = -1;
    std::map<std::string_view, Declaration> singles, ranges;
    std::map<std::string, int> values;
    std::map<std::string_view, int> labels;
  };
  struct Branch {
    int block = 0;
    int scope = 0;
    Token label;
  };

  [[noreturn]] void refuse(int line, std::string message) const {
    throw UserError(FindingKind::Syntax, line > 0 ? line_span(function_.source, line) : Span(),
                    std::move(message),
                    "give a whole kernel with no calls, such as `pavo compile --emit ptx` writes");
  }

  const Token& next() {
    if (position_ == tokens_.size()) refuse(tokens_.back().line, "the kernel is cut short");
    return tokens_[position_++];
  }

  bool accept(std::string_view wanted) {
    const bool is_there = position_ < tokens_.size() && tokens_[position_].text == wanted;
    position_ += is_there;
    return is_there;
  }

  /// Written as in C.
  int integer_in(const Token& token) const {
    std::string_view digits = token.text;
    const int base = consume(digits, "0x") || consume(digits, "0X") ? 16
                     : digits[0] == '0'                             ? 8
                                                                    : 10;
    int value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    if (error != std::errc() || !is_one_of({end, digits.end()}, {"", "U"}))
      refuse(token.line, text("`{}` should be a number", token.text));
    return value;
  }

  int number() { return integer_in(next()); }

  /// A declaration ends first. A heading may hold a pragma, which ends with a string and a `;`.
  bool has_body(size_t entry) const {
    for (size_t ahead = entry + 1; ahead < tokens_.size() && tokens_[ahead].text != "{"; ++ahead) {
      if (tokens_[ahead].text == ";" && !tokens_[ahead - 1].text.starts_with('"')) return false;
    }
    return true;
  }

  void read_heading() {
    int64_t threads = 0;
    int64_t blocks = 1;
    while (!accept("{")) {
      const std::string_view word = next().text;
      if (word == ".maxnreg") limit_ = std::min(limit_, number());
      if (word == ".minnctapersm") blocks = std::max(number(), 1);
      if (!is_one_of(word, {".maxntid", ".reqntid"})) continue;
      threads = number();
      while (accept(",")) threads = std::min<int64_t>(threads * number(), 1024);
    }
    const int64_t warps = (threads + 31) / 32;
    // ptxas ignores a request for more blocks than can be resident.
    if (warps * blocks > 4 * most_warps) blocks = 1;
    const int each = static_cast<int>(std::clamp<int64_t>((warps * blocks + 3) / 4, 1, most_warps));
    limit_ = std::min(limit_, registers_for_waves(each));
  }

  void read_body() {
    scopes_.emplace_back();
    function_.blocks.emplace_back();
    while (scope_ >= 0) {
      const Token& token = next();
      if (token.text == "{") {
        scopes_.push_back({.parent = scope_});
        scope_ = static_cast<int>(scopes_.size()) - 1;
      } else if (token.text == "}") {
        scope_ = scopes_[scope_].parent;
      } else if (token.text == ".reg") {
        declare(token.line);
      } else if (token.text == ".loc") {
        while (position_ < tokens_.size() && tokens_[position_].line == token.line) ++position_;
      } else if (is_one_of(token.text, {".pragma", ".local", ".shared", ".param"})) {
        while (!accept(";")) next();
      } else if (accept(":")) {
        begin_block(true);
        if (!scopes_[scope_].labels.emplace(token.text, last_block()).second)
          refuse(token.line, text("there is already a label `{}`", token.text));
      } else if (token.text != ";") {
        --position_;
        read_instruction();
      }
    }
  }

  int last_block() const { return static_cast<int>(function_.blocks.size()) - 1; }

  void begin_block(bool is_fallen_into) {
    if (is_fallen_into) function_.blocks.back().successors.push_back(last_block() + 1);
    function_.blocks.emplace_back();
  }

  void declare(int line) {
    const std::string_view type = next().text;
    std::string_view size = trimmed(type, ".bfsu");
    const int bits = type == ".pred" ? 1 : take_number(size).value_or(0);
    if (bits == 0 || bits > 128)
      refuse(line, text("registers of type `{}` are not supported", type));
    Value value{.width = (bits + 31) / 32};
    value.alignment = value.width;
    value.may_use[Bank::Vector] = true;
    value.may_use[Bank::Predicate] = bits == 1;
    do {
      const std::string_view name = next().text;
      const bool is_range = accept("<");
      auto& declared = is_range ? scopes_[scope_].ranges : scopes_[scope_].singles;
      if (!declared.emplace(name, Declaration{value, is_range ? number() : 0}).second)
        refuse(line, text("`{}` is declared twice", name));
      if (is_range) accept(">");
    } while (accept(","));
    if (!accept(";")) refuse(line, "this declaration should end with `;`");
  }

  /// None for a number, a symbol or a special register.
  std::optional<int> value_of(const Token& token) {
    const std::string_view name = token.text.substr(0, token.text.find('.'));
    const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
    std::string_view digits = name.substr(stem.size());
    const int index = take_number(digits).value_or(-1);
    for (int each = scope_; each >= 0; each = scopes_[each].parent) {
      Scope& scope = scopes_[each];
      std::string key(name);
      auto found = scope.singles.find(name);
      if (found == scope.singles.end()) {
        found = scope.ranges.find(stem);
        if (found == scope.ranges.end() || index < 0 || index >= found->second.count) continue;
        key = text("{}{}", stem, index);  // To ptxas, %r01 is %r1.
      }
      if (name != token.text) refuse(token.line, text("cannot read the operand `{}`", token.text));
      const auto [entry, is_new] = scope.values.emplace(key, function_.values.size());
      if (is_new) {
        function_.values.push_back(found->second.value);
        // Inner scopes repeat names, and a bare name could be taken for one of the normal form.
        function_.values.back().name = each == 0 && name[0] == '%' ? key : text("{}#{}", key, each);
      }
      return entry->second;
    }
    if (name.starts_with('%') && !is_special_register(name))
      refuse(token.line, text("`{}` is not declared", name));
    return std::nullopt;
  }

  void add_operand(Instruction& instruction, const Token& token, bool is_write, bool is_read) {
    const auto value = value_of(token);
    if (!value && is_write && is_in_word(token.text[0]) && token.text != "_")
      refuse(token.line,
             text("`{}` is written, and is not one of the kernel's registers", token.text));
    if (!value) return;
    const Operand operand{.value = *value, .count = function_.values[*value].width};
    if (is_read) instruction.operands.push_back(operand);
    if (is_write) instruction.operands.emplace_back(operand).is_write = true;
  }

  /// Whether the wgmma whose operands come next scales its accumulators by a literal 0.
  bool starts_afresh(std::string_view opcode) const {
    int commas = contains(opcode, ".sp.") ? 5 : 3;
    size_t ahead = position_;
    for (int depth = 0; commas > 0 && ahead + 1 < tokens_.size(); ++ahead) {
      const std::string_view word = tokens_[ahead].text;
      if (word == ";") return false;
      depth += (word == "{") - (word == "}");
      commas -= word == "," && depth == 0;
    }
    return commas == 0 && tokens_[ahead].text == "0";
  }

  void read_instruction() {
    Instruction instruction{.line = tokens_[position_].line};
    const bool is_guarded = accept("@");
    if (is_guarded) {
      accept("!");
      add_operand(instruction, next(), false, true);
    }
    const std::string_view opcode = next().text;
    const std::string_view family = opcode.substr(0, opcode.find('.'));
    const bool is_product = opcode.starts_with("wgmma.mma_async");
    const bool accumulates = is_product && !starts_afresh(opcode);
    bool is_result = is_listed(family, opcodes_with_results) || is_product ||
                     (family.starts_with("bar") && contains(opcode, ".red."));
    if (!is_result && !is_listed(family, opcodes_without_results))
      refuse(instruction.line, text("cannot tell what `{}` reads and writes", opcode));
    instruction.opcode = unified_opcode(opcode);

    const size_t start = position_;
    for (int depth = 0; !accept(";");) {
      const Token& token = next();
      depth += is_one_of(token.text, {"{", "[", "("}) - is_one_of(token.text, {"}", "]", ")"});
      if (depth < 0 || (position_ > start + 1 && is_in_word(token.text[0]) &&
                        is_in_word(tokens_[position_ - 2].text[0]))) {
        refuse(instruction.line, "this instruction lacks a `,` or its `;`");
      }
      is_result &= token.text != "[" && (token.text != "," || depth > 0);
      // If the guard is false, the old contents stay.
      add_operand(instruction, token, is_result, !is_result || is_guarded || accumulates);
    }
    std::vector<Operand>& operands = instruction.operands;
    if (family == "mov" && !is_guarded && position_ == start + 4 && operands.size() == 2 &&
        operands[0].count == operands[1].count) {
      operands[0].copy_of = 1;
    }
    finish(std::move(instruction), opcode, tokens_[start], is_guarded);
  }

  void finish(Instruction instruction, std::string_view opcode, Token first, bool is_guarded) {
    std::vector<Instruction>& instructions = function_.blocks.back().instructions;
    const Asynchrony::Place place = {last_block(), static_cast<int>(instructions.size())};
    if (opcode.starts_with("wgmma.mma_async")) asynchrony_.issues.push_back(place);
    // A guarded commit or wait may not happen, so it is not counted on.
    const bool commits = opcode.starts_with("wgmma.commit_group") && !is_guarded;
    const bool waits = opcode.starts_with("wgmma.wait_group");
    if (commits) asynchrony_.steps[place] = std::nullopt;
    if (waits) {
      asynchrony_.steps[place] = is_guarded ? Asynchrony::most_groups : integer_in(first);
    }
    if (commits || waits || !instruction.operands.empty())
      instructions.push_back(std::move(instruction));

    // Nor is a guarded gain of registers.
    if (opcode.starts_with(is_guarded ? "setmaxnreg.dec" : "setmaxnreg")) {
      begin_block(true);
      function_.blocks.back().vector_limit = integer_in(first);
    }
    const bool branches = opcode.starts_with("bra");
    if (branches) branches_.push_back({last_block(), scope_, first});
    if (branches || starts_with_any(opcode, {"ret", "exit", "trap"})) begin_block(is_guarded);
  }

  void link_branches() {
    for (auto [block, scope, label] : branches_) {
      while (scope >= 0 && !scopes_[scope].labels.contains(label.text))
        scope = scopes_[scope].parent;
      if (scope < 0) refuse(label.line, text("there is no label `{}`", label.text));
      function_.blocks[block].successors.push_back(scopes_[scope].labels[label.text]);
    }
  }

  void describe_machine() {
    int most = limit_;
    for (const Block& block : function_.blocks) {
      if (!block.vector_limit) continue;
      most = std::max(most, *block.vector_limit);
      function_.blocks[0].vector_limit = limit_;
    }
    if (function_.blocks[0].vector_limit) limit_values(function_);
    function_.machine.limits = {{std::min(most, most_registers), 0, predicates}};
    function_.machine.most_waves = most_warps;
  }

  std::vector<Token> tokens_;
  size_t position_ = 0;
  Function function_;
  int limit_ = most_registers;  ///< At the launch.
  std::vector<Scope> scopes_;
  int scope_ = 0;
  std::vector<Branch> branches_;
  Asynchrony asynchrony_;
};

}  // namespace

Function read_ptx(const std::shared_ptr<const SourceFile>& source, std::string_view kernel) {
  return Reader(source).read(kernel);
}

}  // namespace pavo::regalloc
