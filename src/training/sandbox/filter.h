// A seccomp filter, written as a list of rules. The first rule that matches a system call decides,
// and a call of another architecture's ABI kills the process.
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace pavo::sandbox {

constexpr uint32_t fail_with(int error) { return SECCOMP_RET_ERRNO | error; }

class Filter {
 public:
  /// Holds when the low 32 bits of an argument, under `mask`, are `value`.
  struct Condition {
    int argument;
    uint32_t value;
    uint32_t mask = ~0u;
  };

  Filter();

  void add(std::initializer_list<int> calls, uint32_t action);
  void add(int call, Condition condition, uint32_t action);
  /// For calls that are made by code within a few megabytes of `address`.
  void add_near(uint64_t address, std::initializer_list<int> calls, uint32_t action);

  /// Applies the filter to this thread and its descendants, and returns what seccomp(2) does.
  /// A call that no rule matches is allowed.
  int install(unsigned flags = 0) const;

 private:
  void load(uint32_t offset);
  void skip_unless(uint32_t value, uint8_t steps);
  void answer(uint32_t action);

  std::vector<sock_filter> program_;
};

}  // namespace pavo::sandbox
