#include "training/sandbox/isolation/isolation.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "training/sandbox/filter.h"
#include "training/sandbox/system.h"

namespace pavo::sandbox {
namespace {

// The kernel's interfaces are spelt out here, because a wheel is built with older headers than
// those of the kernel that it runs on. New calls have one number on every architecture.
enum Call {
  mount_setattr_call = 442,
  landlock_create_call = 444,
  landlock_add_call = 445,
  landlock_restrict_call = 446,
  memfd_secret_call = 447,
  fchmodat2_call = 452,
  setxattrat_call = 463,
  removexattrat_call = 466,
  file_setattr_call = 469,
};
enum MountAttribute : uint64_t { read_only = 1, no_setuid = 2, no_devices = 4 };
constexpr unsigned with_submounts = 0x8000;
enum LandlockVersion { with_renames = 2, with_truncation = 3, with_scopes = 6 };
enum Right : uint64_t { write_file = 0x2, change_folder = 0x1FF0, refer = 0x2000, trim = 0x4000 };
constexpr uint64_t socket_and_signal_scopes = 3;

std::vector<std::string> allowed_devices() {
  std::vector<std::string> paths;
  for (const std::string& name : list_folder(AT_FDCWD, "/dev")) {
    if (name == "null" || name == "zero" || name == "random" || name == "urandom" ||
        name.starts_with("nvidia"))
      paths.push_back("/dev/" + name);
  }
  return paths;
}

void write_setting(const char* path, const std::string& text) {
  const Descriptor file(checked(open(path, O_WRONLY | O_CLOEXEC), path));
  checked(write(file.get(), text.data(), text.size()), path);
}

void change_mount(const std::string& path, unsigned flags, uint64_t set, uint64_t clear) {
  const uint64_t attributes[4] = {set, clear};
  checked(syscall(mount_setattr_call, AT_FDCWD, path.c_str(), flags, attributes, sizeof attributes),
          "mount_setattr");
}

void reopen_mount(const std::string& path, uint64_t clear) {
  checked(mount(path.c_str(), path.c_str(), nullptr, MS_BIND, nullptr), "a bind mount");
  change_mount(path, 0, 0, clear);
}

void drop_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct none[2] = {};
  checked(syscall(SYS_capset, &header, none), "capset");
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs");
}

void apply_landlock(long version, const std::vector<std::string>& folders) {
  const uint64_t rights = write_file | change_folder | (version >= with_renames ? +refer : 0) |
                          (version >= with_truncation ? +trim : 0);
  const uint64_t handled[3] = {rights, 0, version >= with_scopes ? socket_and_signal_scopes : 0};
  const Descriptor rules(
      checked(syscall(landlock_create_call, handled, sizeof handled, 0), "Landlock"));
  const auto allow = [&](const std::string& path, uint64_t allowed) {
    const Descriptor place(checked(open(path.c_str(), O_PATH | O_CLOEXEC), path.c_str()));
    const struct [[gnu::packed]] {
      uint64_t allowed;
      int32_t place;
    } beneath{allowed, place.get()};
    checked(syscall(landlock_add_call, rules.get(), 1, &beneath, 0), "a Landlock rule");
  };
  for (const std::string& folder : folders) allow(folder, rights);
  for (const std::string& device : allowed_devices()) allow(device, write_file);
  checked(syscall(landlock_restrict_call, rules.get(), 0), "Landlock");
}

/// A Unix socket with a path is reachable from any network namespace, so nothing may connect, and
/// no datagram be addressed. Local stream sockets remain: socket pairs and CUDA need them.
void forbid_network(Filter& filter) {
  filter.add({SYS_connect}, fail_with(EACCES));
  for (const int call : {SYS_socket, SYS_socketpair}) {
    for (const uint32_t type : {SOCK_DGRAM, SOCK_RAW})
      filter.add(call, {.argument = 1, .value = type, .mask = 0xF}, fail_with(EACCES));
    filter.add(call, {.argument = 0, .value = AF_UNIX}, SECCOMP_RET_ALLOW);
    filter.add({call}, fail_with(EACCES));
  }
}

/// Ways round the filter, the keeper's count of memory, or the pager's hold on the process.
void forbid_escapes(Filter& filter) {
  filter.add({SYS_io_uring_setup, SYS_io_setup, SYS_memfd_create, memfd_secret_call, SYS_clone3},
             fail_with(ENOSYS));
  filter.add({SYS_ptrace,          SYS_process_vm_writev,
              SYS_userfaultfd,     SYS_bpf,
              SYS_perf_event_open, SYS_unshare,
              SYS_setns,           SYS_keyctl,
              SYS_add_key,         SYS_request_key,
              SYS_shmget,          SYS_shmat,
              SYS_shmctl,          SYS_msgget,
              SYS_msgsnd,          SYS_msgrcv,
              SYS_msgctl,          SYS_semget,
              SYS_semop,           SYS_semtimedop,
              SYS_semctl,          SYS_mq_open,
              SYS_mq_unlink},
             fail_with(EPERM));
  filter.add(SYS_clone, {.argument = 0, .value = CLONE_NEWUSER, .mask = CLONE_NEWUSER},
             fail_with(EPERM));
  filter.add(SYS_prlimit64, {.argument = 0, .value = 0}, SECCOMP_RET_ALLOW);
  filter.add({SYS_prlimit64}, fail_with(EPERM));
}

/// Landlock guards what files hold, but not their modes, owners or times.
void forbid_metadata(Filter& filter) {
  filter.add({SYS_fchmod, SYS_fchmodat, fchmodat2_call, SYS_fchown, SYS_fchownat, SYS_utimensat,
              SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, setxattrat_call, SYS_removexattr,
              SYS_lremovexattr, SYS_fremovexattr, removexattrat_call, file_setattr_call},
             fail_with(EPERM));
#ifdef SYS_chmod
  filter.add({SYS_chmod, SYS_chown, SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat},
             fail_with(EPERM));
#endif
}

void forbid_scheduling_others(Filter& filter) {
  for (const int call :
       {SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_sched_setparam, SYS_sched_setattr}) {
    filter.add(call, {.argument = 0, .value = 0}, SECCOMP_RET_ALLOW);
    filter.add({call}, fail_with(EPERM));
  }
  filter.add({SYS_setpriority, SYS_ioprio_set}, fail_with(EPERM));
}

void forbid_signals_to_others(Filter& filter) {
  for (const int call : {SYS_kill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo}) {
    filter.add(call, {.argument = 0, .value = static_cast<uint32_t>(getpid())}, SECCOMP_RET_ALLOW);
    filter.add({call}, fail_with(EPERM));
  }
  filter.add({SYS_tkill, SYS_pidfd_send_signal}, fail_with(EPERM));
  for (const uint32_t command : {F_SETOWN, F_SETOWN_EX})
    filter.add(SYS_fcntl, {.argument = 1, .value = command}, fail_with(EPERM));
}

}  // namespace

void enter_namespaces() {
  constexpr int kinds = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC;
  // Root does without a user namespace, in which it would lose the right to userfaultfd.
  if (unshare(kinds) == 0) return;
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  checked(unshare(kinds | CLONE_NEWUSER), "unshare");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", user + " " + user + " 1");
  write_setting("/proc/self/gid_map", group + " " + group + " 1");
}

void mount_private_view(const std::string& folder, int64_t shared_memory_bytes) {
  checked(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "making mounts private");
  checked(mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
          "mounting /proc");
  change_mount("/", with_submounts, read_only | no_setuid | no_devices, 0);
  for (const std::string& device : allowed_devices()) reopen_mount(device, no_devices);
  reopen_mount(folder, read_only);
  // A folder that is itself under /dev/shm would be hidden.
  if (folder.starts_with("/dev/shm/")) return;
  const std::string size = "size=" + std::to_string(shared_memory_bytes);
  checked(mount("tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, size.c_str()),
          "mounting /dev/shm");
}

void confine(const std::string& folder, bool in_namespaces) {
  drop_capabilities();
  const long version = syscall(landlock_create_call, nullptr, 0, 1);
  Filter filter;
  if (in_namespaces) {
    // A read-only mount still lets its named pipes be written.
    if (version >= with_renames) apply_landlock(version, {folder, "/dev/shm"});
  } else {
    if (version < with_truncation)
      throw std::runtime_error("Landlock is off, or older than Linux 6.2");
    apply_landlock(version, {folder});
    forbid_metadata(filter);
    forbid_scheduling_others(filter);
    if (version < with_scopes) forbid_signals_to_others(filter);
  }
  forbid_network(filter);
  forbid_escapes(filter);
  checked(filter.install(), "seccomp");
}

}  // namespace pavo::sandbox
