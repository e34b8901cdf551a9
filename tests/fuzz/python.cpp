// Both of Python's grammars. Any text gives a tree or a UserError.
#include "base/finding.h"
#include "syntax/file.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto attempt = [&](auto parse) {
    try {
      parse("fuzz.py", std::string(data, size));
      return true;
    } catch (const pavo::UserError&) {
      return false;
    }
  };
  attempt(pavo::syntax::read_file);
  attempt(pavo::syntax::parse_module);
  return 0;
}
