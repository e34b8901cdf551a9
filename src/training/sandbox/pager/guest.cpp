#include "training/sandbox/pager/guest.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

#include "training/sandbox/filter.h"
#include "training/sandbox/pager/process.h"

namespace pavo::sandbox {
namespace {

/// It borrows the worker's thread-local storage, so it calls nothing but `syscall`.
int drop_on_request(void* argument) {
  constexpr int close_range_call = 436;
  const long socket = reinterpret_cast<long>(argument);
  const uint64_t all_signals = ~uint64_t{0};
  syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_signals, nullptr, sizeof all_signals);
  if (syscall(close_range_call, 0, socket - 1, 0) < 0) return 1;
  syscall(close_range_call, socket + 1, ~0u, 0);
  Range ranges[Dropper::most_ranges];
  for (long size; (size = syscall(SYS_read, socket, ranges, sizeof ranges)) > 0;) {
    bool dropped = true;
    for (const Range* range = ranges; range < ranges + size / sizeof(Range); ++range)
      dropped &= syscall(SYS_madvise, range->start, range->end - range->start, MADV_DONTNEED) == 0;
    syscall(SYS_write, socket, &dropped, 1);
  }
  return 0;
}

}  // namespace

void detach_library_data() {
  // A copy also holds the pages that were never written, which the file had shared.
  constexpr size_t largest = 4 << 20;
  const std::string maps = read_file(AT_FDCWD, "/proc/self/maps");
  if (list_folder(AT_FDCWD, "/proc/self/task").size() != 1) return;
  for (const Mapping& mapping : writable_mappings(maps)) {
    void* const data = reinterpret_cast<void*>(mapping.range.start);
    const size_t size = mapping.range.end - mapping.range.start;
    if (mapping.anonymous || size > largest) continue;
    void* copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED) return;
    // Through the kernel, which fails where a mapping outruns its file and memcpy would crash.
    const iovec from{data, size}, to{copy, size};
    if (process_vm_writev(getpid(), &from, 1, &to, 1, 0) != size ||
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, data) == MAP_FAILED)
      munmap(copy, size);
  }
}

void send_memory_and_sleep(int socket) {
  const int memory = open("/proc/self/mem", O_RDONLY);
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) char extra[CMSG_SPACE(sizeof memory)] = {};
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = sizeof extra};
  cmsghdr* rights = CMSG_FIRSTHDR(&header);
  *rights = {
      .cmsg_len = CMSG_LEN(sizeof memory), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &memory, sizeof memory);
  // Both go through one function, so that the second cannot make the dynamic linker write.
  if (syscall(SYS_sendmsg, socket, &header, MSG_NOSIGNAL) == 1) syscall(SYS_read, socket, &byte, 1);
  _exit(0);
}

Descriptor Dropper::start() {
  int ends[2];
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), "socketpair");
  Dropper dropper{Descriptor(ends[0])};
  {
    const Descriptor inner(ends[1]);
    // The pager takes no shared mapping.
    constexpr size_t stack_size = 64 << 10;
    void* stack =
        mmap(nullptr, stack_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (stack == MAP_FAILED) checked(-1, "mmap");
    // It sends no signal when it exits, which hides it from the candidate's wait().
    checked(clone(drop_on_request, static_cast<char*>(stack) + stack_size, CLONE_VM,
                  reinterpret_cast<void*>(static_cast<long>(inner.get()))),
            "clone");
  }
  const Range nothing{};
  dropper.request({&nothing, 1});
  dropper.await_answer();
  return std::move(dropper.socket_);
}

int Dropper::worker() const {
  ucred maker;
  socklen_t size = sizeof maker;
  checked(getsockopt(descriptor(), SOL_SOCKET, SO_PEERCRED, &maker, &size), "SO_PEERCRED");
  return maker.pid;
}

void Dropper::request(std::span<const Range> ranges) const {
  checked(send(descriptor(), ranges.data(), ranges.size_bytes(), MSG_NOSIGNAL | MSG_DONTWAIT),
          "asking for pages to be dropped");
}

void Dropper::await_answer() const {
  char dropped;
  if (read(descriptor(), &dropped, 1) != 1 || !dropped)
    throw std::runtime_error("the process that drops pages failed");
}

Descriptor Gate::install() {
  constexpr unsigned wait_through_signals = 1 << 5;
  Filter filter;
  // Its flags are out of a filter's sight, and the C library falls back on clone.
  filter.add({SYS_clone3}, fail_with(ENOSYS));
  // A signal can make a held call fail, which a shell's fork does not expect. Commands have all of
  // their pages, and are told from the worker by having their C library at another address.
  const auto library = reinterpret_cast<Address>(gnu_get_libc_version());
  filter.add_near(library, {SYS_clone, SYS_sched_getaffinity, SYS_sched_setaffinity},
                  SECCOMP_RET_USER_NOTIF);
  constexpr uint32_t library_fork = CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD;
  filter.add(SYS_clone, {.argument = 0, .value = library_fork}, SECCOMP_RET_ALLOW);
  filter.add({SYS_clone, SYS_mremap}, SECCOMP_RET_USER_NOTIF);
#ifdef SYS_fork
  filter.add({SYS_fork}, SECCOMP_RET_USER_NOTIF);
  filter.add_near(library, {SYS_vfork}, SECCOMP_RET_USER_NOTIF);
#endif
  int listener = filter.install(SECCOMP_FILTER_FLAG_NEW_LISTENER | wait_through_signals);
  if (listener < 0) listener = filter.install(SECCOMP_FILTER_FLAG_NEW_LISTENER);
  return Descriptor(checked(listener, "a seccomp listener"));
}

std::optional<Gate::Call> Gate::next() const {
  seccomp_notif held{};
  if (ioctl(descriptor(), SECCOMP_IOCTL_NOTIF_RECV, &held) < 0) return std::nullopt;
  const auto& arguments = held.data.args;
  const int number = held.data.nr;
  const bool shares = number == SYS_clone && (arguments[0] & CLONE_VM);
  bool copies = number == SYS_clone && !shares;
#ifdef SYS_fork
  copies |= number == SYS_fork;
#endif
  Call call{.id = held.id,
            .thread = static_cast<int>(held.pid),
            .shares_memory = shares && !(arguments[0] & (CLONE_THREAD | CLONE_VFORK)),
            .chooses_cores = number == SYS_sched_setaffinity};
  if (copies || call.shares_memory) call.needs = {0, ~Address{0}};
  if (number == SYS_mremap) call.needs = {arguments[0], arguments[0] + arguments[1]};
  return call;
}

void Gate::admit(const Call& call) const {
  seccomp_notif_resp answer{.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  ioctl(descriptor(), SECCOMP_IOCTL_NOTIF_SEND, &answer);
}

}  // namespace pavo::sandbox
