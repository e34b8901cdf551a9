// LLVM's machine IR, and PTX. Any text gives a function or a UserError.
#include "base/finding.h"
#include "regalloc/mir.h"
#include "regalloc/ptx.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace pavo;
  const auto source = std::make_shared<const SourceFile>(SourceFile{"fuzz", {data, size}});
  const auto attempt = [&](auto read) {
    try {
      read(source, "");
      return true;
    } catch (const UserError&) {
      return false;
    }
  };
  attempt(regalloc::read_mir);
  attempt(regalloc::read_ptx);
  return 0;
}
