#include "training/sandbox/filter.h"

#include <linux/audit.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>

namespace pavo::sandbox {
namespace {

#if defined(__x86_64__)
constexpr uint32_t architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr uint32_t architecture = AUDIT_ARCH_AARCH64;
#else
#error "Sandboxes need x86-64 or AArch64. Configure with -DPAVO_TRAINING=OFF."
#endif

constexpr uint32_t first_x32_call = 0x40000000;

}  // namespace

Filter::Filter() {
  load(offsetof(seccomp_data, arch));
  skip_unless(architecture, 2);
  load(offsetof(seccomp_data, nr));
  program_.push_back(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_x32_call, 0, 1));
  answer(SECCOMP_RET_KILL_PROCESS);
}

void Filter::add(std::initializer_list<int> calls, uint32_t action) {
  for (const int call : calls) {
    skip_unless(call, 1);
    answer(action);
  }
}

void Filter::add(int call, Condition condition, uint32_t action) {
  skip_unless(call, 5);
  load(offsetof(seccomp_data, args) + condition.argument * sizeof(uint64_t));
  program_.push_back(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, condition.mask));
  skip_unless(condition.value, 1);
  answer(action);
  load(offsetof(seccomp_data, nr));
}

void Filter::add_near(uint64_t address, std::initializer_list<int> calls, uint32_t action) {
  constexpr uint32_t block = 16 << 20;
  constexpr uint32_t caller = offsetof(seccomp_data, instruction_pointer);
  for (const uint64_t end : {address - block / 2, address + block / 2}) {
    for (const int call : calls) {
      skip_unless(call, 7);
      load(caller + sizeof(uint32_t));
      skip_unless(end >> 32, 4);
      load(caller);
      program_.push_back(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, -block));
      skip_unless(static_cast<uint32_t>(end) & -block, 1);
      answer(action);
      load(offsetof(seccomp_data, nr));
    }
  }
}

int Filter::install(unsigned flags) const {
  std::vector<sock_filter> steps = program_;
  steps.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  const sock_fprog whole{static_cast<unsigned short>(steps.size()), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) return -1;
  return static_cast<int>(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &whole));
}

void Filter::load(uint32_t offset) {
  program_.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset));
}

void Filter::skip_unless(uint32_t value, uint8_t steps) {
  program_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, steps));
}

void Filter::answer(uint32_t action) { program_.push_back(BPF_STMT(BPF_RET | BPF_K, action)); }

}  // namespace pavo::sandbox
