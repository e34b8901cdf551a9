// All the state that a checked run keeps beside the machine's.
#pragma once

#include "sim/check/assertions.h"
#include "sim/check/memory.h"
#include "sim/check/pipes.h"
#include "sim/check/products.h"
#include "sim/check/registers.h"
#include "sim/check/wgmma_registers.h"

namespace pavo::sim {

struct Checks {
  explicit Checks(Run& run)
      : shadows(run),
        registers(run, shadows),
        products(run, shadows),
        assertions(run, shadows, registers),
        clocks(run),
        phases(run, clocks),
        accesses(run, clocks, phases),
        wgmma_registers(run),
        pipes(run, accesses),
        memory(run, shadows, clocks, accesses) {}

  void begin_cluster(size_t units) {
    assertions.begin_cluster();
    clocks.begin_cluster();
    phases.begin_cluster();
    accesses.begin_cluster(units);
    wgmma_registers.begin_cluster();
    pipes.begin_cluster();
    memory.begin_cluster();
  }
  void exit(const Warp& warp) {
    accesses.exit(warp);
    phases.exit(warp);
  }
  void end_cluster() const { phases.end_cluster(); }

  // What the values are.
  Shadows shadows;
  ShadowRegisters registers;
  Products products;
  Assertions assertions;

  // When they may be used.
  Clocks clocks;
  Phases phases;
  Accesses accesses;
  WgmmaRegisters wgmma_registers;
  Pipes pipes;

  ShadowMemory memory;
};

}  // namespace pavo::sim
