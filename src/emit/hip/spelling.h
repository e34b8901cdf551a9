// How each instruction without a body is written in HIP. The comments name the files.
#pragma once

#include "emit/writer.h"

namespace pavo::hip {

struct Output {
  const thread::Program& program;
  emit::Writer& writer;

  /// An expression of type char*.
  std::string pointer(const thread::Address& address);
};

// memory.cpp
void write(Output& out, const thread::Load& load);
void write(Output& out, const thread::Store& store);
void write(Output& out, const thread::Atomic& atomic);
void write(Output& out, const thread::CopyAsync& copy);

// waves.cpp
void write(Output& out, const thread::Special& special);
void write(Output& out, const thread::Shuffle& shuffle);
void write(Output& out, const thread::Mma& mma);
void write(Output& out, const thread::Hint& hint);
void write(Output& out, const thread::WaitGroups& wait);
void write(Output& out, const thread::Barrier& barrier);
void write(Output& out, const thread::MbarrierInit& init);
void write(Output& out, const thread::MbarrierArrive& arrive);
void write(Output& out, const thread::MbarrierWait& wait);

/// The waits count loads instead.
inline void write(Output&, const thread::CommitGroup&) {}
/// `printf` needs ROCm's device libraries. The pipeline warns.
inline void write(Output&, const thread::Print&) {}

}  // namespace pavo::hip
