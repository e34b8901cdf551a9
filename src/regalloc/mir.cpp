#include "regalloc/mir.h"

#include "base/text.h"
#include "regalloc/mir_constraints.h"
#include "regalloc/mir_lanes.h"
#include "regalloc/occupancy.h"
#include "regalloc/opcodes.h"
#include "regalloc/scan.h"

namespace pavo::regalloc {
namespace {

using Kind = mir::Operand::Kind;

constexpr int bank_size = 256;
constexpr int most_waves = 8;

/// The value of one of the function's attributes in the LLVM IR, or empty.
std::string_view attribute(const mir::Document& document, std::string_view key) {
  for (const std::string_view line : words_of(document.module, "\n")) {
    if (!trimmed(line).starts_with("define ")) continue;
    std::string_view rest = after(line, "@");
    if (trimmed(take_until(rest, "("), "\"") != document.name) continue;
    rest = after(rest, " #");
    rest = after(document.module, text("attributes #{} = ", take_number(rest).value_or(-1)));
    rest = after(take_until(rest, "\n"), text("\"{}\"=\"", key));
    return take_until(rest, "\"");
  }
  return {};
}

/// An attribute such as "1,256".
std::pair<int, int> range_in(std::string_view attribute, int least, int most) {
  least = take_number(attribute).value_or(least);
  return {least, consume(attribute, ",") ? take_number(attribute).value_or(most) : most};
}

/// The registers that LLVM leaves unreserved: few enough for the largest workgroup to fit, and for
/// the occupancy that the source asks for.
PerBank<int> limits_of(const mir::Document& document, bool needs_accumulators) {
  const int threads = range_in(attribute(document, "amdgpu-flat-work-group-size"), 1, 1024).second;
  const auto [least, most] = range_in(attribute(document, "amdgpu-waves-per-eu"), 1, most_waves);
  const int asked = least <= most && most <= most_waves ? least : 1;
  int budget = registers_for_waves(std::max({1, asked, (threads + 255) / 256}));
  if (const int cap = range_in(attribute(document, "amdgpu-num-vgpr"), 0, 0).first; cap > 0)
    budget = std::min(budget, 2 * cap);
  const int vector = needs_accumulators ? budget / 2 : std::min(budget, bank_size);
  return {{vector, budget - vector, 0}};
}

/// From a class such as "vgpr_32" or "av_128_align2".
std::optional<Value> value_of_class(std::string_view name) {
  const std::string_view kind = take_until(name, "_");
  const int bits = consume(name, "_") ? take_number(name).value_or(0) : 0;
  if (!is_one_of(kind, {"vgpr", "vreg", "agpr", "areg", "av"}) || bits == 0 || bits % 32 != 0 ||
      bits > 32 * widest_value || !is_one_of(name, {"", "_align2"})) {
    return std::nullopt;
  }
  Value value{.width = bits / 32, .alignment = bits > 32 ? 2 : 1};
  value.may_use[Bank::Vector] = kind[0] == 'v' || kind == "av";
  value.may_use[Bank::Accumulator] = kind[0] == 'a';
  return value;
}

bool ignores_mask(const mir::Statement& statement) {
  if (is_one_of(statement.opcode, {"COPY", "IMPLICIT_DEF", "KILL"})) return false;
  // These name the mask as an operand all the same. Inline assembly might do anything.
  if (starts_with_any(statement.opcode, {"V_MFMA", "V_SMFMAC", "V_SET_INACTIVE", "WWM_COPY",
                                         "SI_SPILL_WWM", "V_WRITELANE", "INLINEASM"})) {
    return true;
  }
  return std::ranges::none_of(statement.operands, [](const mir::Operand& operand) {
    return operand.name == "$exec" && !operand.is_write;
  });
}

class Reader {
 public:
  explicit Reader(MachineKernel& kernel) : kernel_(kernel) {}

  void read() {
    check_target();
    function_.name = document_.name;
    function_.source = document_.source;
    collect_classes();
    mir::Segments cut = mir::cut_at_mask_changes(document_);
    kernel_.first_of_block = std::move(cut.first_of_block);
    for (mir::Segment& segment : cut.segments) {
      function_.blocks.push_back(
          {{}, std::move(segment.successors), std::move(segment.resumptions)});
      for (const auto& [statement, is_whole_wave] : segment.steps) read(*statement, is_whole_wave);
      std::erase_if(function_.blocks.back().instructions,
                    [](const Instruction& each) { return each.operands.empty(); });
    }
    check_definitions();
    describe_machine();
  }

 private:
  void check_target() const {
    std::string_view triple = after(document_.module, "target triple = \"");
    triple = take_until(triple, "\"");
    const std::string_view chip = attribute(document_, "target-cpu");
    const bool is_amd = triple.empty() || triple.starts_with("amdgcn");
    if (!is_amd || (!chip.empty() && chip != amd_architecture)) {
      document_.refuse(0, text("`{}` is for {}, and only {} is supported", document_.name,
                               is_amd ? chip : triple, amd_architecture));
    }
    if (document_.property("isEntryFunction") == "false" ||
        document_.property("hasCalls") == "true") {
      document_.refuse(0, text("`{}` calls a function, or is not a kernel", document_.name),
                       "calls are not supported; inline the function");
    }
  }

  void collect_classes() {
    classes_ = document_.classes;
    for (const mir::Block& block : document_.blocks) {
      for (const mir::Statement& statement : block.statements) {
        if (is_one_of(statement.opcode, {"PHI", "REG_SEQUENCE", "INSERT_SUBREG", "SI_IF", "SI_ELSE",
                                         "SI_LOOP", "SI_END_CF"}) ||
            starts_with_any(statement.opcode, {"G_", "SI_INDIRECT_"})) {
          document_.refuse(
              statement.line,
              text("`{}` belongs to a stage before register allocation", statement.opcode));
        }
        for (const mir::Operand& operand : statement.operands) {
          if (operand.register_class.empty()) continue;
          const auto known = classes_.emplace(operand.name.substr(1), operand.register_class).first;
          if (known->second != operand.register_class) {
            document_.refuse(statement.line,
                             text("`{}` is of class {} here, and {} elsewhere", operand.name,
                                  operand.register_class, known->second));
          }
        }
      }
    }
  }

  int virtual_value(std::string_view name, int line) {
    const auto [entry, is_new] = kernel_.value_named.emplace(name, function_.values.size());
    if (!is_new) return entry->second;
    const auto known = classes_.find(name.substr(1));
    if (known == classes_.end()) document_.refuse(line, text("`{}` has no register class", name));
    std::optional<Value> value = value_of_class(known->second);
    if (!value) {
      document_.refuse(
          line, text("`{}` is of class {}, and only vector registers may still be virtual", name,
                     known->second));
    }
    value->name = name;
    function_.values.push_back(*value);
    return entry->second;
  }

  int fixed_value(Register place) {
    const auto [entry, is_new] = fixed_values_.emplace(place, function_.values.size());
    if (is_new) {
      function_.values.push_back({.name = mir::spell({place, 1}), .fixed = place});
      function_.values.back().may_use[place.bank] = true;
    }
    return entry->second;
  }

  /// Nothing for what is not a vector register, and one for each register of a physical tuple.
  std::vector<Operand> translate(const mir::Operand& source, int line) {
    Operand operand{
        .is_write = source.is_write, .is_early = source.is_early, .is_undef = source.is_undef};
    std::vector<Operand> pieces;
    if (source.kind == Kind::Virtual) {
      operand.value = virtual_value(source.name, line);
      const mir::Run run = components_of(kernel_, source, line);
      operand.first = run.first.number;
      operand.count = run.count;
      pieces.push_back(operand);
    } else if (const auto run = mir::vector_registers(document_, source.name, line)) {
      if (!source.subregister.empty())
        document_.refuse(line, "a physical register cannot have a sub-register index");
      for (int offset = 0; offset < run->count; ++offset) {
        operand.value = fixed_value(run->first + offset);
        pieces.push_back(operand);
      }
    }
    return pieces;
  }

  /// Cuts a write and a read into pieces that correspond. False if they differ in width.
  static bool pair_up(std::vector<Operand>& write, std::vector<Operand>& read) {
    const size_t pieces = std::max(write.size(), read.size());
    for (std::vector<Operand>* side : {&write, &read}) {
      if (pieces == 1 || side->size() != 1) continue;
      Operand piece = side->front();
      const int end = piece.first + piece.count;
      side->clear();
      for (piece.count = 1; piece.first < end; ++piece.first) side->push_back(piece);
    }
    return write.size() == read.size() && !write.empty() && write[0].count == read[0].count;
  }

  static void mark_if_early(std::string_view opcode, std::vector<Operand>& result) {
    int width = 0;
    for (const Operand& piece : result) width += piece.count;
    for (Operand& piece : result)
      piece.is_early |= piece.is_write && mir::writes_early(opcode, width);
  }

  void read(const mir::Statement& statement, bool is_whole_wave) {
    if (statement.opcode.starts_with("DBG_")) return;
    std::vector<Instruction>& instructions = function_.blocks.back().instructions;
    // LLVM splits a tuple with a bundle of copies, which all happen at once.
    if (!statement.is_bundled || instructions.empty()) {
      instructions.push_back({unified_opcode(statement.opcode), statement.line,
                              is_whole_wave || ignores_mask(statement)});
      is_copy_bundle_ = true;
    }
    is_copy_bundle_ &= statement.opcode == "COPY";
    if (statement.is_bundled && !is_copy_bundle_)
      document_.refuse(statement.line, "only copies may be bundled");

    std::vector<std::vector<Operand>> pieces;
    for (const mir::Operand& operand : statement.operands)
      pieces.push_back(translate(operand, statement.line));
    if (!pieces.empty()) mark_if_early(statement.opcode, pieces[0]);
    const bool is_copy = statement.opcode == "COPY" && pieces.size() >= 2 &&
                         statement.operands[0].is_write && !statement.operands[1].is_write &&
                         pair_up(pieces[0], pieces[1]);
    const std::map<size_t, size_t> ties = mir::ties_of(statement);
    for (const auto& [read, write] : ties) {
      const bool is_sound =
          write < read && statement.operands[write].is_write &&
          ((pieces[write].empty() && pieces[read].empty()) || pair_up(pieces[write], pieces[read]));
      if (!is_sound) document_.refuse(statement.line, "these tied operands do not match");
    }

    std::vector<Operand>& operands = instructions.back().operands;
    std::vector<int> starts;
    for (const std::vector<Operand>& each : pieces) {
      starts.push_back(static_cast<int>(operands.size()));
      operands.insert(operands.end(), each.begin(), each.end());
    }
    for (int piece = 0; is_copy && piece < pieces[0].size(); ++piece)
      operands[starts[0] + piece].copy_of = starts[1] + piece;
    for (const auto& [read, write] : ties) {
      for (int piece = 0; piece < pieces[read].size(); ++piece)
        operands[starts[read] + piece].tied_to = starts[write] + piece;
    }
  }

  void check_definitions() const {
    std::vector<bool> is_written(function_.values.size());
    std::map<int, int> first_read;
    for (const Block& block : function_.blocks) {
      for (const Instruction& instruction : block.instructions) {
        for (const Operand& operand : instruction.operands) {
          if (operand.is_write) is_written[operand.value] = true;
          if (!operand.is_undef) first_read.emplace(operand.value, instruction.line);
        }
      }
    }
    for (const auto& [value, line] : first_read) {
      if (!is_written[value] && !function_.values[value].fixed)
        document_.refuse(line,
                         text("`{}` is read, and never written", function_.values[value].name));
    }
  }

  void describe_machine() {
    const bool needs_accumulators = std::ranges::any_of(
        function_.values, [](const Value& value) { return !value.may_use[Bank::Vector]; });
    Machine& machine = function_.machine;
    machine = {std::string(amd_architecture), limits_of(document_, needs_accumulators), most_waves};
    std::vector<std::string_view> names = {document_.property("vgprForAGPRCopy")};
    for (const std::string_view word :
         words_of(after(document_.properties, "wwmReservedRegs:"), " \r\n-[],'")) {
      if (!word.starts_with('$')) break;
      names.push_back(word);
    }
    for (const std::string_view name : names) {
      const mir::Run run = mir::vector_registers(document_, name, 0).value_or(mir::Run());
      for (int offset = 0; offset < run.count; ++offset)
        machine.reserved.push_back(run.first + offset);
    }
  }

  MachineKernel& kernel_;
  const mir::Document& document_ = kernel_.document;
  Function& function_ = kernel_.function;
  std::map<std::string_view, std::string_view> classes_;
  std::map<Register, int> fixed_values_;
  bool is_copy_bundle_ = false;
};

}  // namespace

MachineKernel read_mir(const std::shared_ptr<const SourceFile>& source, std::string_view kernel) {
  MachineKernel result{mir::parse(source, kernel)};
  Reader(result).read();
  return result;
}

mir::Run components_of(const MachineKernel& kernel, const mir::Operand& operand, int line) {
  const int width = kernel.function.values[kernel.value_named.at(operand.name)].width;
  if (operand.subregister.empty()) return {{}, width};
  const auto run = mir::components_named(operand.subregister);
  if (!run || run->first.number + run->count > width)
    kernel.document.refuse(line, text("`{}` has no part `{}`", operand.name, operand.subregister));
  return *run;
}

}  // namespace pavo::regalloc
