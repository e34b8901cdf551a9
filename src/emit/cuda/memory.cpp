// Instructions that access memory.
#include "base/text.h"
#include "emit/cuda/spelling.h"
#include "target/dependent_launch.h"

namespace pavo::cuda {
namespace {

using tile::absent;
using tile::Space;
using Strings = std::vector<std::string>;

const char* space_name(Space space) { return space == Space::Global ? "global" : "shared"; }

std::string braced(const Strings& operands) { return "{" + join(operands) + "}"; }

/// Such as ".v4.b32", for `count` consecutive elements.
std::string access_type(DType dtype, size_t count) {
  const size_t bytes = count * size_in_bytes(dtype);
  if (bytes < 4) return text(".u{}", 8 * bytes);
  const size_t word = dtype == DType::I64 ? 8 : 4;
  return text("{}.b{}", bytes > word ? text(".v{}", bytes / word) : "", 8 * word);
}

/// The type of a variable that inline assembly can take for words of this type.
DType word_type(DType dtype) { return dtype == DType::Bool ? DType::U8 : dtype; }

Strings input_words(Output& out, Assembly& assembly, const Regs& sources) {
  const DType dtype = out.writer.dtype(sources[0]);
  Strings operands;
  for (const std::string& word : out.writer.words(sources)) {
    operands.push_back(
        assembly.input(constraint(dtype), dtype == DType::Bool ? "(unsigned)" + word : word));
  }
  return operands;
}

/// Runs `instruction`, given its result operands, and sets the results. If `keeps`, it may leave
/// them as they are.
void write_with_results(Output& out, const Regs& results, bool keeps,
                        const std::function<std::string(Assembly&, const Strings&)>& instruction) {
  Writer& writer = out.writer;
  const DType dtype = word_type(writer.dtype(results[0]));
  Assembly assembly;
  Strings words = writer.words(results);
  Strings operands;
  for (std::string& word : words) {
    word = writer.temporary(dtype, keeps ? word : "");
    operands.push_back(assembly.output(constraint(dtype), word, keeps));
  }
  const std::string code = instruction(assembly, operands);
  writer.line(assembly.statement(code));
  writer.set_words(results, words);
}

std::string matrix_form(size_t elements, bool transposed) {
  return text("sync.aligned.m8n8.x{}{}.shared.b16", elements / 2, transposed ? ".trans" : "");
}

/// The descriptor and coordinates, which TMA takes innermost first.
std::string tensor_operand(Output& out, Assembly& assembly, int map, const Regs& coordinates) {
  const std::string descriptor = assembly.input('l', text("&map{}", map));
  Strings operands;
  for (auto at = coordinates.rbegin(); at != coordinates.rend(); ++at) {
    operands.push_back(assembly.input('r', out.writer.element(*at)));
  }
  return text("[{}, {}]", descriptor, braced(operands));
}

void write_reduction(Output& out, const thread::Atomic& atomic, std::string_view operation,
                     char type, const std::string& value) {
  Assembly assembly;
  const std::string address = out.address(assembly, atomic.address);
  const std::string code = text("red.{}.{} {}, {};", space_name(atomic.address.space), operation,
                                address, assembly.input(type, value));
  out.writer.line(assembly.statement(out.predicated(assembly, atomic.predicate, code)));
}

}  // namespace

std::string Output::address(Assembly& assembly, const thread::Address& address) {
  const std::string base = writer.element(address.base);
  const std::string operand =
      address.space == Space::Shared
          ? assembly.input('r', "shared + " + base)
          : assembly.input('l', text("tensor{} + {}", address.tensor, base));
  return address.offset == 0 ? text("[{}]", operand) : text("[{}+{}]", operand, address.offset);
}

std::string Output::predicated(Assembly& assembly, Reg predicate, const std::string& instruction) {
  if (predicate == absent) return instruction;
  return text("{{.reg .pred p; setp.ne.u32 p, {}, 0; @p {}}}",
              assembly.input('r', "(unsigned)" + writer.element(predicate)), instruction);
}

void write(Output& out, const thread::Load& load) {
  const thread::Address& address = load.address;
  // The launch checks that no output overlaps an input, so inputs do not change, unless the kernel
  // that writes them may still be running when this one starts.
  const bool constant = address.space == Space::Global && !starts_early(out.target) &&
                        out.kernel.contract.tensors[address.tensor].access == Access::In;
  write_with_results(
      out, load.results, load.predicate != absent, [&](Assembly& assembly, const Strings& results) {
        const std::string code =
            text("ld.{}{}{} {}, {};", space_name(address.space), constant ? ".nc" : "",
                 access_type(out.writer.dtype(load.results[0]), load.results.size()),
                 results.size() > 1 ? braced(results) : results[0], out.address(assembly, address));
        return out.predicated(assembly, load.predicate, code);
      });
}

void write(Output& out, const thread::Store& store) {
  Assembly assembly;
  const Strings sources = input_words(out, assembly, store.sources);
  const std::string code =
      text("st.{}{} {}, {};", space_name(store.address.space),
           access_type(out.writer.dtype(store.sources[0]), store.sources.size()),
           out.address(assembly, store.address), sources.size() > 1 ? braced(sources) : sources[0]);
  out.writer.line(assembly.statement(out.predicated(assembly, store.predicate, code)));
}

void write(Output& out, const thread::Atomic& atomic) {
  const DType dtype = out.writer.dtype(atomic.source);
  const std::string value = out.writer.element(atomic.source);
  const std::string_view function = name(atomic.function);
  if (dtype != DType::F32) {
    const char sign = atomic.function == Function::Add ? 'u' : 's';
    write_reduction(out, atomic, text("{}.{}{}", function, sign, 8 * size_in_bytes(dtype)),
                    constraint(dtype), value);
  } else if (atomic.function == Function::Add) {
    write_reduction(out, atomic, "add.f32", 'f', value);
  } else {
    // Floats order as signed integers when positive, and in reverse as unsigned when negative.
    // A NaN gets the bits that win.
    const std::string bits = text("({0} != {0} ? {1} : __float_as_int({0}))", value,
                                  atomic.function == Function::Max ? "0x7fffffff" : "-1");
    const char* reverse = atomic.function == Function::Max ? "min.u32" : "max.u32";
    out.writer.braces(text("if ({} >= 0)", bits),
                      [&] { write_reduction(out, atomic, text("{}.s32", function), 'r', bits); });
    out.writer.braces("else", [&] { write_reduction(out, atomic, reverse, 'r', bits); });
  }
}

void write(Output& out, const thread::LoadMatrix& load) {
  write_with_results(out, load.results, false, [&](Assembly& assembly, const Strings& results) {
    return text("ldmatrix.{} {}, {};", matrix_form(load.results.size(), load.transposed),
                braced(results), out.address(assembly, load.address));
  });
}

void write(Output& out, const thread::StoreMatrix& store) {
  Assembly assembly;
  const Strings sources = input_words(out, assembly, store.sources);
  const std::string code =
      text("stmatrix.{} {}, {};", matrix_form(store.sources.size(), store.transposed),
           out.address(assembly, store.address), braced(sources));
  out.writer.line(assembly.statement(code));
}

void write(Output& out, const thread::CopyAsync& copy) {
  Assembly assembly;
  const std::string target = out.address(assembly, copy.target);
  std::string code = text("cp.async.{}.shared.global {}, {}, {}", copy.bytes == 16 ? "cg" : "ca",
                          target, out.address(assembly, copy.source), copy.bytes);
  if (copy.bytes_read != absent) {
    code += ", " + assembly.input('r', out.writer.element(copy.bytes_read));
  } else if (copy.predicate != absent) {
    code += ", " + assembly.input(
                       'r', text("{} ? {} : 0", out.writer.element(copy.predicate), copy.bytes));
  }
  out.writer.line(assembly.statement(code + ";"));
}

void write(Output& out, const thread::TmaLoad& load) {
  Assembly assembly;
  const std::string target = out.address(assembly, load.target);
  const std::string source = tensor_operand(out, assembly, load.map, load.coordinates);
  std::string code = text(
      "cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes{}{} {}, {}, {}",
      load.coordinates.size(), load.ranks != absent ? ".multicast::cluster" : "",
      load.streaming ? ".L2::cache_hint" : "", target, source, out.address(assembly, load.barrier));
  if (load.ranks != absent)
    code += ", " + assembly.input('h', "(unsigned short)" + out.writer.element(load.ranks));
  constexpr const char* with_policy =
      "{{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy; {}, policy;}}";
  out.writer.line(assembly.statement(load.streaming ? text(with_policy, code) : code + ";"));
}

void write(Output& out, const thread::TmaStore& store) {
  Assembly assembly;
  const std::string target = tensor_operand(out, assembly, store.map, store.coordinates);
  const std::string code =
      text("cp.async.bulk.tensor.{}d.global.shared::cta.bulk_group {}, {};",
           store.coordinates.size(), target, out.address(assembly, store.source));
  out.writer.line(assembly.statement(code));
}

}  // namespace pavo::cuda
