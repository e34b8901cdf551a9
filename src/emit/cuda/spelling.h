// How each instruction without a body is written in CUDA. The comments name the files.
#pragma once

#include "emit/cuda/assembly.h"
#include "emit/writer.h"
#include "target/target.h"

namespace pavo::cuda {

using emit::Writer;
using thread::Reg;
using thread::Regs;

struct Output {
  const tile::Kernel& kernel;
  const Target& target;
  Writer& writer;

  /// As an operand of `assembly`, in square brackets.
  std::string address(Assembly& assembly, const thread::Address& address);
  /// The code that runs `instruction` only where the predicate holds, if there is one.
  std::string predicated(Assembly& assembly, Reg predicate, const std::string& instruction);
};

// registers.cpp
/// The device functions that `emit/arithmetic.h` calls.
extern const char* const arithmetic_prelude;
void write(Output& out, const thread::Special& special);
void write(Output& out, const thread::Shuffle& shuffle);
void write(Output& out, const thread::Print& print);

// memory.cpp
void write(Output& out, const thread::Load& load);
void write(Output& out, const thread::Store& store);
void write(Output& out, const thread::Atomic& atomic);
void write(Output& out, const thread::LoadMatrix& load);
void write(Output& out, const thread::StoreMatrix& store);
void write(Output& out, const thread::CopyAsync& copy);
void write(Output& out, const thread::TmaLoad& load);
void write(Output& out, const thread::TmaStore& store);

// tensor_cores.cpp
void write(Output& out, const thread::Mma& mma);
void write(Output& out, const thread::Wgmma& wgmma);
void write(Output& out, const thread::Pin& pin);

// work_queue.cpp
/// Defines `next_work`, the device's side of `thread::WorkLoop::Queue`.
std::string work_queue_prelude(int cluster);

// synchronisation.cpp
void write(Output& out, const thread::CommitGroup& commit);
void write(Output& out, const thread::WaitGroups& wait);
void write(Output& out, const thread::Fence& fence);
void write(Output& out, const thread::Barrier& barrier);
void write(Output& out, const thread::MbarrierInit& init);
void write(Output& out, const thread::MbarrierExpect& expectation);
void write(Output& out, const thread::MbarrierArrive& arrive);
void write(Output& out, const thread::MbarrierWait& wait);
void write(Output& out, const thread::SetRegisters& set);

}  // namespace pavo::cuda
