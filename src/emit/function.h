// What a device function is on every vendor's chips: its parameters, control flow and arithmetic.
#pragma once

#include <algorithm>
#include <span>

#include "emit/device_code.h"
#include "emit/writer.h"

namespace pavo::emit {

using Instructions = std::span<const thread::Instruction>;

/// Whether the block has an instruction of one of these kinds, at any depth.
template <typename... Kinds>
bool mentions(Instructions block) {
  return std::any_of(block.begin(), block.end(), [](const thread::Instruction& instruction) {
    if (const auto* branch = instruction.as<thread::If>()) {
      return mentions<Kinds...>(branch->then) || mentions<Kinds...>(branch->otherwise);
    }
    if (const auto* loop = instruction.as<thread::Loop>()) return mentions<Kinds...>(loop->body);
    if (const auto* loop = instruction.as<thread::WorkLoop>())
      return mentions<Kinds...>(loop->body);
    return (std::holds_alternative<Kinds>(instruction.action) || ...);
  });
}

class FunctionWriter {
 public:
  virtual ~FunctionWriter() = default;

 protected:
  FunctionWriter(const tile::Kernel& kernel, const thread::Program& program, const Target& target,
                 const EmitOptions& options)
      : kernel_(kernel), program_(program), target_(target), writer_(program), options_(options) {}

  /// Returns the declarations of the parameters.
  std::string receive_arguments();
  /// Empty unless line information is wanted.
  std::string line_directive(const Span& span) const;
  void write_instruction(const thread::Instruction& instruction);

  virtual void write_block(Instructions block);
  /// One that has no body, and is no Move or Map.
  virtual void write_simple(const thread::Instruction& instruction) = 0;
  /// An expression for this cluster's number in its launch.
  virtual std::string cluster_number() const = 0;
  /// An expression that advances a persistent loop's number.
  virtual std::string next_work(const thread::WorkLoop& loop) = 0;

  const tile::Kernel& kernel_;
  const thread::Program& program_;
  const Target& target_;
  Writer writer_;

 private:
  std::string receive(size_t argument);
  void nest(const std::string& head, const thread::Block& block);
  void write_if(const thread::If& branch);
  void write_loop(const thread::Loop& loop);
  void write_work_loop(const thread::WorkLoop& loop);

  const EmitOptions& options_;
};

}  // namespace pavo::emit
