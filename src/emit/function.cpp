#include "emit/function.h"

#include <cctype>

#include "base/overloaded.h"
#include "base/text.h"
#include "emit/arithmetic.h"

namespace pavo {

std::string entry_name(const std::string& kernel_name) {
  std::string entry = "pavo_";
  for (const unsigned char byte : kernel_name) {
    const bool plain = byte < 0x80 && (std::isalnum(byte) != 0 || byte == '_');
    entry +=
        plain ? std::string(1, static_cast<char>(byte)) : text("_{:02x}", static_cast<int>(byte));
  }
  return entry;
}

namespace emit {

std::string FunctionWriter::receive(size_t i) {
  const LaunchArgument& argument = program_.launch.arguments[i];
  if (argument.kind == LaunchArgument::Kind::Tensor) return text("char* tensor{}", argument.index);
  if (argument.kind == LaunchArgument::Kind::WorkCounter) return "unsigned long long* work_counter";
  if (argument.kind == LaunchArgument::Kind::TensorMap) {
    return text("const __grid_constant__ TensorMap map{}", argument.index);
  }
  const thread::Reg reg = program_.arguments[i];
  writer_.set_elements({&reg, 1}, [&](size_t) { return text("argument{}", i); });
  return text("{} argument{}", stored_type_name(writer_.dtype(reg), 1), i);
}

std::string FunctionWriter::receive_arguments() {
  std::vector<std::string> parameters;
  for (size_t i = 0; i < program_.launch.arguments.size(); ++i) parameters.push_back(receive(i));
  return join(parameters, ",\n    ");
}

std::string FunctionWriter::line_directive(const Span& span) const {
  if (!options_.line_info) return "";
  std::string path = span.file ? span.file->path : "";
  std::replace_if(
      path.begin(), path.end(), [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; },
      '_');
  return span.line > 0 ? text("#line {} \"{}\"\n", span.line, path) : "";
}

void FunctionWriter::write_block(Instructions block) {
  for (const thread::Instruction& instruction : block) write_instruction(instruction);
}

void FunctionWriter::write_instruction(const thread::Instruction& instruction) {
  if (instruction.as<thread::Ghost>() != nullptr) return;
  const bool known = instruction.origin != tile::absent;
  writer_.set_directive(line_directive(known ? kernel_.op(instruction.origin).span : kernel_.span));
  std::visit(Overloaded{
                 [&](const thread::If& x) { write_if(x); },
                 [&](const thread::Loop& x) { write_loop(x); },
                 [&](const thread::WorkLoop& x) { write_work_loop(x); },
                 [&](const thread::Move& x) { writer_.move(x.results, x.sources); },
                 [&](const thread::Map& x) { write_map(writer_, x, target_.vendor); },
                 [&](const auto&) { write_simple(instruction); },
             },
             instruction.action);
}

void FunctionWriter::nest(const std::string& head, const thread::Block& block) {
  writer_.braces(head, [&] { write_block(block); });
}

void FunctionWriter::write_if(const thread::If& branch) {
  nest(text("if ({})", writer_.element(branch.condition)), branch.then);
  const auto is_real = [](const thread::Instruction& x) {
    return x.as<thread::Ghost>() == nullptr;
  };
  if (std::ranges::any_of(branch.otherwise, is_real)) nest("else", branch.otherwise);
}

void FunctionWriter::write_loop(const thread::Loop& loop) {
  // The body of a pipelined loop is large already, and unrolling it only costs registers.
  if (mentions<thread::Mma, thread::Wgmma, thread::MbarrierWait, thread::Barrier>(loop.body)) {
    writer_.line("#pragma unroll 1");
  }
  std::vector<std::string> x;
  for (const thread::Reg reg : {loop.counter, loop.start, loop.stop, loop.step})
    x.push_back(writer_.element(reg));
  nest(text("for ({0} = {1}; {0} {2} {3}; {0} += {4})", x[0], x[1], loop.descending ? '>' : '<',
            x[2], x[3]),
       loop.body);
}

void FunctionWriter::write_work_loop(const thread::WorkLoop& loop) {
  const std::string number = writer_.element(loop.number);
  std::string first = cluster_number();
  if (loop.first != tile::absent) first += " + " + writer_.element(loop.first);
  if (!program_.launch.persistent) {
    writer_.line(text("{} = {};", number, first));
    write_block(loop.body);
    return;
  }
  const std::string advance = next_work(loop);
  writer_.line("#pragma unroll 1");
  nest(text("for ({0} = {1}; {0} < {2}; {3})", number, first, writer_.element(loop.count), advance),
       loop.body);
}

}  // namespace emit
}  // namespace pavo
