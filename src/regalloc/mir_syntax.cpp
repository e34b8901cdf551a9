#include "regalloc/mir_syntax.h"

#include <cctype>

#include "base/finding.h"
#include "base/text.h"
#include "regalloc/kernel_choice.h"
#include "regalloc/scan.h"

namespace pavo::regalloc::mir {
namespace {

constexpr size_t none = std::string_view::npos;

/// The position of the first `wanted` outside strings, comments and brackets.
size_t find_outside(std::string_view source, std::string_view wanted) {
  int depth = 0;
  for (size_t place = 0; place < source.size(); ++place) {
    const std::string_view rest = source.substr(place);
    if (depth == 0 && rest[0] == wanted[0] && rest.starts_with(wanted)) return place;
    if (rest[0] == '"') place = source.find('"', place + 1);
    if (rest.starts_with("/*")) place = source.find("*/", place);
    if (place == none) break;
    depth += (rest[0] == '(') - (rest[0] == ')');
  }
  return none;
}

std::optional<Run> run_named(std::string_view name, std::string_view prefix, Bank bank) {
  Run run{{bank, 0}, 0};
  do {
    const auto number = consume(name, prefix) ? take_number(name) : std::nullopt;
    if (number && run.count == 0) run.first.number = *number;
    if (number != run.first.number + run.count++) return std::nullopt;
  } while (consume(name, "_"));
  return name.empty() && run.count <= widest_value ? std::optional(run) : std::nullopt;
}

/// Operands that can neither name nor clobber a register. A call's register mask is not one.
bool is_inert(std::string_view operand) {
  // A comma may be missing.
  if (find_outside(operand.substr(1), "%") != none || find_outside(operand, "$") != none)
    return false;
  return std::isdigit(static_cast<unsigned char>(operand[0])) != 0 ||
         starts_with_any(operand,
                         {"-", "@", "&", "!", "<mcsymbol", "%bb.", "%stack.", "%fixed-stack.",
                          "%const.", "target-flags(", "target-index(", "debug-location ",
                          "debug-instr-number ", "dbg-instr-ref(", "pcsections ", "mmra "});
}

class BodyParser {
 public:
  explicit BodyParser(Document& document) : document_(document) {}

  void parse(std::string_view body) {
    const std::string& whole = document_.source->text;
    line_ = static_cast<int>(std::count(whole.data(), body.data(), '\n'));
    while (!body.empty()) {
      ++line_;
      parse_line(take_until(body, "\n"));
      consume(body, "\n");
    }
    if (is_in_bundle_) refuse("this bundle is never closed");
    if (document_.blocks.empty()) refuse("the function has no blocks");
    for (size_t block = 0; block < document_.blocks.size(); ++block) link(static_cast<int>(block));
  }

 private:
  [[noreturn]] void refuse(std::string message) const {
    document_.refuse(line_, std::move(message));
  }

  void parse_line(std::string_view whole) {
    std::string_view rest = trimmed(whole.substr(0, find_outside(whole, ";")));
    if (rest.empty()) return;
    if (consume(rest, "bb.")) {
      const auto number = take_number(rest);
      const int position = static_cast<int>(document_.blocks.size());
      if (!number || !rest.ends_with(':')) refuse("a block should begin with `bb.NUMBER:`");
      if (!document_.block_numbered.emplace(*number, position).second)
        refuse(text("there is already a block {}", *number));
      document_.blocks.push_back({.line = line_, .header = whole});
      listed_successors_.emplace_back();
    } else if (document_.blocks.empty()) {
      refuse("this comes before the first block");
    } else if (consume(rest, "successors:")) {
      if (listed_successors_.back()) refuse("the block already lists its successors");
      listed_successors_.back() = words_of(rest, ", ");
    } else if (rest.starts_with("liveins:")) {
      if (!document_.blocks.back().live_ins.empty()) refuse("the block already lists `liveins`");
      document_.blocks.back().live_ins = whole;
    } else if (rest == "}" && is_in_bundle_) {
      is_in_bundle_ = false;
    } else {
      Statement statement{.line = line_, .text = whole, .is_bundled = is_in_bundle_};
      is_in_bundle_ |= rest.ends_with('{');
      parse_statement(trimmed(rest, " {"), statement);
      document_.blocks.back().statements.push_back(std::move(statement));
    }
  }

  void parse_statement(std::string_view rest, Statement& statement) const {
    rest = rest.substr(0, find_outside(rest, " :: "));
    if (const size_t equals = find_outside(rest, " = "); equals != none) {
      parse_operands(rest.substr(0, equals), statement);
      for (Operand& operand : statement.operands) {
        if (operand.kind != Operand::Kind::Virtual && operand.kind != Operand::Kind::Physical)
          refuse(text("`{}` is not a register, so it cannot be written", operand.text));
        operand.is_write = true;
      }
      rest.remove_prefix(equals + 3);
    }
    // Flags such as `nuw` and `frame-setup` come before the opcode.
    do {
      rest = trimmed(rest);
      statement.opcode = take_until(rest, " ");
      if (statement.opcode.empty() || statement.opcode.find_first_of("%$,=") != none)
        refuse("this is not an instruction: it has no opcode");
    } while (std::isupper(static_cast<unsigned char>(statement.opcode[0])) == 0);
    if (!trimmed(rest).empty()) parse_operands(rest, statement);
  }

  void parse_operands(std::string_view list, Statement& statement) const {
    for (size_t comma = 0; comma != none; list.remove_prefix(comma + 1)) {
      comma = find_outside(list, ",");
      statement.operands.push_back(parse_operand(trimmed(list.substr(0, comma))));
    }
  }

  Operand parse_operand(std::string_view whole) const {
    if (whole.empty()) refuse("an operand is missing");
    Operand operand{.text = whole, .name = whole};
    if (whole.starts_with("%bb.")) operand.kind = Operand::Kind::Block;
    if (is_inert(whole)) return operand;

    const auto fail = [&] {
      document_.refuse(line_, text("cannot read the operand `{}`", whole),
                       starts_with_any(whole, {"csr_", "CustomRegMask"})
                           ? "calls are not supported; inline the function"
                           : "");
    };
    std::string_view rest = whole;
    while (!starts_with_any(rest, {"%", "$"})) {
      const std::string_view flag = take_until(rest, " ");
      if (!is_one_of(flag, {"implicit", "implicit-def", "def", "undef", "early-clobber", "dead",
                            "killed", "renamable", "internal", "debug-use"})) {
        fail();
      }
      operand.is_write |= is_one_of(flag, {"implicit-def", "def"});
      operand.is_implicit |= flag.starts_with("implicit");
      operand.is_undef |= flag == "undef";
      operand.is_early |= flag == "early-clobber";
      rest = trimmed(rest);
    }
    operand.kind = rest[0] == '%' ? Operand::Kind::Virtual : Operand::Kind::Physical;
    operand.name = take_until(rest, ".:( ");
    if (consume(rest, ".")) operand.subregister = take_until(rest, ":( ");
    if (consume(rest, ":")) operand.register_class = take_until(rest, "( ");
    if (rest.ends_with("(s32)"))
      rest.remove_suffix(5);  // A type that LLVM leaves on lanes' numbers.
    if (consume(rest, "(tied-def ")) {
      operand.tied_to = take_number(rest);
      if (!operand.tied_to || !consume(rest, ")")) fail();
    }
    const bool is_numbered = operand.name.find_first_not_of("0123456789", 1) == none;
    if (!rest.empty() || operand.name.size() < 2 ||
        is_numbered != (operand.kind == Operand::Kind::Virtual)) {
      fail();
    }
    return operand;
  }

  /// The list is not trusted to be whole: branches and falling through add to it.
  void link(int position) {
    Block& block = document_.blocks[position];
    const auto add = [&](int successor) {
      if (std::ranges::count(block.successors, successor) == 0)
        block.successors.push_back(successor);
    };
    const auto& listed = listed_successors_[position];
    for (const std::string_view name : listed.value_or(std::vector<std::string_view>()))
      add(document_.block_named(name, block.line + 1));
    bool has_branched = false;
    for (const Statement& statement : block.statements) {
      const auto target =
          std::ranges::find(statement.operands, Operand::Kind::Block, &Operand::kind);
      const bool branches = target != statement.operands.end();
      if (has_branched && !branches && !starts_with_any(statement.opcode, {"S_ENDPGM", "DBG_"}))
        document_.refuse(statement.line, "only a branch may follow a branch in its block");
      if (branches) add(document_.block_named(target->name, statement.line));
      has_branched |= branches;
    }
    const bool is_dead_end = listed && block.successors.empty();
    const bool jumps = !block.statements.empty() &&
                       starts_with_any(block.statements.back().opcode, {"S_BRANCH", "S_ENDPGM"});
    if (!is_dead_end && !jumps && position + 1 < document_.blocks.size()) add(position + 1);
  }

  Document& document_;
  std::vector<std::optional<std::vector<std::string_view>>> listed_successors_;
  int line_ = 0;
  bool is_in_bundle_ = false;
};

bool is_module(std::string_view document) { return document.starts_with("--- |"); }

/// Each YAML document, from its `---` to the start of the next.
std::vector<std::string_view> documents_in(std::string_view file) {
  std::vector<std::string_view> documents;
  size_t start = file.starts_with("---") ? 0 : file.find("\n---");
  while (start != none) {
    const size_t end = file.find("\n---", start + 1);
    documents.push_back(trimmed(file.substr(start, end - start)));
    start = end;
  }
  return documents;
}

}  // namespace

std::string_view Document::property(std::string_view key) const {
  for (const char* before : {"\n", "\n  "}) {
    std::string_view rest = after(properties, pavo::text("{}{}:", before, key));
    if (!rest.empty()) return trimmed(take_until(rest, "\n"), " \r'\"");
  }
  return {};
}

int Document::block_named(std::string_view block, int line) const {
  std::string_view rest = block;
  const auto found =
      block_numbered.find(consume(rest, "%bb.") ? take_number(rest).value_or(-1) : -1);
  if (found == block_numbered.end())
    refuse(line, pavo::text("there is no block `{}`", take_until(block, "(")));
  return found->second;
}

void Document::refuse(int line, std::string message, std::string hint) const {
  if (hint.empty()) hint = how_to_make_it;
  throw UserError(FindingKind::Syntax, line > 0 ? line_span(source, line) : Span(),
                  std::move(message), std::move(hint));
}

std::vector<std::pair<std::string_view, std::string_view>> functions_in(std::string_view file) {
  std::vector<std::pair<std::string_view, std::string_view>> functions;
  for (const std::string_view each : documents_in(file)) {
    if (!is_module(each))
      functions.emplace_back(Document{.properties = each}.property("name"), each);
  }
  return functions;
}

Document parse(const std::shared_ptr<const SourceFile>& source, std::string_view kernel) {
  Document document{.source = source};
  const auto functions = functions_in(source->text);
  if (functions.empty())
    document.refuse(0, text("`{}` holds no function in machine IR", source->path));
  if (const std::string_view first = documents_in(source->text)[0]; is_module(first))
    document.module = first;
  std::vector<std::string_view> names;
  for (const auto& [name, function] : functions) names.push_back(name);
  std::tie(document.name, document.text) = functions[choose_kernel(names, kernel, source->path)];
  document.properties = document.text.substr(0, document.text.find("\nbody:"));

  std::string_view body = after(document.text, "\nbody:");
  if (!body.ends_with("\n...")) {
    document.refuse(0, text("`{}` is cut short: `{}` needs a `body:`, and then a line `...`",
                            source->path, document.name));
  }
  body.remove_suffix(3);
  take_until(body, "\n");
  BodyParser(document).parse(body.substr(1));

  for (std::string_view rest = document.properties; !(rest = after(rest, "{ id: ")).empty();) {
    const std::string_view number = take_until(rest, ",");
    if (consume(rest, ", class: ")) document.classes[number] = take_until(rest, ", }");
  }
  return document;
}

std::optional<Run> vector_registers(const Document& document, std::string_view name, int line) {
  if (!starts_with_any(name, {"$vgpr", "$agpr"})) return std::nullopt;
  const auto run = run_named(name.substr(1), name.substr(1, 4),
                             name[1] == 'v' ? Bank::Vector : Bank::Accumulator);
  if (!run || run->first.number + run->count > 256)
    document.refuse(line, text("`{}` is not a run of 32-bit registers", name));
  return run;
}

std::optional<Run> components_named(std::string_view subregister) {
  return run_named(subregister, "sub", Bank::Vector);
}

std::string spell(Run registers) {
  std::string spelling;
  for (int offset = 0; offset < registers.count; ++offset) {
    spelling +=
        text("{}{}gpr{}", offset == 0 ? '$' : '_', registers.first.bank == Bank::Vector ? 'v' : 'a',
             registers.first.number + offset);
  }
  return spelling;
}

}  // namespace pavo::regalloc::mir
