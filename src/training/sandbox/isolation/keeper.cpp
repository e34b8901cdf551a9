#include "training/sandbox/isolation/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "training/sandbox/system.h"

namespace pavo::sandbox {
namespace {

constexpr int running_milliseconds = 25;
constexpr int idle_milliseconds = 500;

struct Family {
  std::vector<int> processes;
  int64_t tasks = 0;
};

std::string process_file(int process, const std::string& name) {
  return read_file(AT_FDCWD, "/proc/" + std::to_string(process) + "/" + name);
}

void add_descendants(int parent, Family& family) {
  for (const std::string& task :
       list_folder(AT_FDCWD, "/proc/" + std::to_string(parent) + "/task")) {
    ++family.tasks;
    const std::string children = process_file(parent, "task/" + task + "/children");
    const char* next = children.c_str();
    for (char* end;; next = end) {
      const int child = static_cast<int>(std::strtol(next, &end, 10));
      if (child == 0) break;
      family.processes.push_back(child);
      add_descendants(child, family);
    }
  }
}

Family descendants() {
  Family family;
  add_descendants(getpid(), family);
  return family;
}

int64_t resident_bytes(int process) {
  const std::string status = process_file(process, "status");
  return bytes_field(status, "RssAnon") + bytes_field(status, "RssShmem");
}

/// Slower to read, but a page that forks share is counted once among them.
int64_t proportional_bytes(int process) {
  const std::string totals = process_file(process, "smaps_rollup");
  if (totals.empty()) return resident_bytes(process);
  return bytes_field(totals, "Pss_Anon") + bytes_field(totals, "Pss_Shmem");
}

int64_t folder_bytes(int parent, const std::string& name) {
  const Descriptor folder(openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  int64_t total = 0;
  for (const std::string& entry : list_folder(folder.get(), ".")) {
    struct stat facts;
    if (fstatat(folder.get(), entry.c_str(), &facts, AT_SYMLINK_NOFOLLOW) < 0) continue;
    total += std::max<int64_t>(facts.st_blocks * 512, 4096);
    if (S_ISDIR(facts.st_mode)) total += folder_bytes(folder.get(), entry);
  }
  return total;
}

/// Files that are open but have no name, such as temporary ones, on the folder's file system.
int64_t unnamed_bytes(const std::vector<int>& processes) {
  struct stat home;
  if (stat(".", &home) < 0) return 0;
  std::map<ino_t, int64_t> sizes;
  for (const int process : processes) {
    const std::string folder = "/proc/" + std::to_string(process) + "/fd/";
    for (const std::string& number : list_folder(AT_FDCWD, folder)) {
      struct stat facts;
      if (stat((folder + number).c_str(), &facts) == 0 && facts.st_nlink == 0 &&
          facts.st_dev == home.st_dev)
        sizes[facts.st_ino] = facts.st_blocks * 512;
    }
  }
  int64_t total = 0;
  for (const auto& [file, size] : sizes) total += size;
  return total;
}

void kill_everything() {
  do {
    if (getpid() == 1) kill(-1, SIGKILL);
    for (const int process : descendants().processes) kill(process, SIGKILL);
    while (waitpid(-1, nullptr, WNOHANG | __WALL) > 0) continue;
  } while (waitpid(-1, nullptr, __WALL) > 0);
}

class Keeper {
 public:
  explicit Keeper(const Charge& charge) : charge_(charge) {}

  /// Returns why the sandbox must end.
  std::string watch() {
    sigset_t child_exits;
    sigemptyset(&child_exits);
    sigaddset(&child_exits, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_exits, nullptr);
    const Descriptor signals(checked(signalfd(-1, &child_exits, SFD_NONBLOCK), "signalfd"));
    for (char order = 'i';;) {
      pollfd events[] = {{charge_.owner, POLLIN}, {signals.get(), POLLIN}};
      poll(events, 2, order == 'r' ? running_milliseconds : idle_milliseconds);
      signalfd_siginfo ignored;
      while (read(signals.get(), &ignored, sizeof ignored) > 0) continue;
      int status;
      for (int child; (child = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        if (child == charge_.worker) return "exit " + std::to_string(status);
      const bool ordered = events[0].revents != 0;
      if (ordered && (read(charge_.owner, &order, 1) != 1 || order == 'k')) return "killed";
      if (ordered && order == 'r') continue;
      if (const char* excess = broken_limit()) return excess;
      if (ordered) say("ok");
    }
  }

  void say(const std::string& word) const {
    send(charge_.owner, word.data(), word.size(), MSG_NOSIGNAL);
  }

  /// Called before any candidate runs: what exists now is not the candidate's.
  void note_start() {
    inherited_bytes_ = resident_bytes(charge_.worker) + folder_bytes(AT_FDCWD, ".");
    Family helpers;
    add_descendants(charge_.worker, helpers);
    helpers_ = helpers.processes;
  }

 private:
  const char* broken_limit() {
    const Family family = descendants();
    if (family.tasks > charge_.tasks) return "tasks";
    const int64_t files = folder_bytes(AT_FDCWD, ".") + unnamed_bytes(family.processes);
    const int64_t room = charge_.memory + inherited_bytes_ - files;
    const auto exceeds = [&](int64_t (*bytes)(int)) {
      int64_t total = 0;
      for (const int process : family.processes)
        if (std::ranges::count(helpers_, process) == 0) total += bytes(process);
      return total > room;
    };
    if (!exceeds(resident_bytes)) return nullptr;
    if (family.processes.size() <= helpers_.size() + 1) return "memory";
    // Until it execs, the child of a vfork shows all of its parent's memory as its own.
    if (!exceeds(proportional_bytes)) return nullptr;
    poll(nullptr, 0, running_milliseconds);
    return exceeds(proportional_bytes) ? "memory" : nullptr;
  }

  const Charge& charge_;
  int64_t inherited_bytes_ = 0;
  std::vector<int> helpers_;
};

}  // namespace

void keep(const Charge& charge) {
  prctl(PR_SET_DUMPABLE, 0);
  Keeper keeper(charge);
  std::string reason = "killed";
  // The owner's first byte says that the worker is ready.
  if (char first; read(charge.owner, &first, 1) == 1) {
    keeper.note_start();
    keeper.say("ok");
    if (first != 'k') reason = keeper.watch();
  }
  kill_everything();
  keeper.say(reason);
}

}  // namespace pavo::sandbox
