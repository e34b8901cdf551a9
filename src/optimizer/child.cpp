#include "optimizer/child.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/files.h"
#include "runtime/library.h"

namespace pavo::optimizer {
namespace {

namespace fs = std::filesystem;

/// Like `-m MODULE`, but the working folder is not searched, a missing package is named, and Ctrl-C
/// prints no traceback.
constexpr const char* bootstrap = R"(
import sys
sys.path = [folder for folder in sys.path if folder]
import importlib.util, runpy
module, user = sys.argv.pop(1), sys.argv.pop(1)
if importlib.util.find_spec("pavo") is None:
    print(f"error[usage]: {user} needs the package pavo-gpu, which {sys.executable} lacks",
          file=sys.stderr)
    sys.exit(2)
def report(kind, *rest, usual=sys.excepthook):
    if not issubclass(kind, KeyboardInterrupt):
        usual(kind, *rest)
sys.excepthook = report
runpy.run_module(module, run_name="__main__", alter_sys=True)
)";

[[noreturn]] void fail(std::string_view action) {
  runtime::refuse(text("cannot {}: {}", action, std::strerror(errno)));
}

}  // namespace

Child::Child(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("connect to a worker");
  const pid_t parent = getpid();
  process_ = fork();
  if (process_ < 0) fail("start a worker");
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // Ctrl-C reaches the whole group, and a worker's death by it would be blamed on its candidate.
    std::signal(SIGINT, SIG_IGN);
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    if (getppid() == parent) execv(arguments[0], arguments.data());
    _exit(127);
  }
  close(ends[1]);
  socket_ = ends[0];
}

Child::~Child() {
  close(socket_);
  if (!status_) kill(process_, SIGKILL);
  status();
}

void Child::send(const std::string& line) const {
  for (size_t sent = 0; sent < line.size();) {
    const ssize_t count = ::send(socket_, line.data() + sent, line.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    sent += std::max<ssize_t>(count, 0);
  }
}

std::optional<std::string> Child::receive() {
  std::array<char, 1 << 16> block{};
  while (buffer_.find('\n') == std::string::npos) {
    const ssize_t count = read(socket_, block.data(), block.size());
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    buffer_.append(block.data(), std::max<ssize_t>(count, 0));
  }
  std::string line = buffer_.substr(0, buffer_.find('\n'));
  buffer_.erase(0, line.size() + 1);
  return line;
}

int Child::status() {
  if (status_) return *status_;
  int raw = 0;
  while (waitpid(process_, &raw, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(WIFSIGNALED(raw) ? -WTERMSIG(raw) : WEXITSTATUS(raw));
}

std::optional<size_t> Child::any_ready(std::span<Child* const> children, double seconds) {
  std::vector<pollfd> watched;
  for (const Child* child : children) {
    if (child->buffer_.find('\n') != std::string::npos) return watched.size();
    watched.push_back({child->socket_, POLLIN});
  }
  const int milliseconds = static_cast<int>(std::clamp(seconds * 1000, 0.0, 2e9));
  while (poll(watched.data(), watched.size(), milliseconds) < 0 && errno == EINTR) {
  }
  const auto ready =
      std::ranges::find_if(watched, [](const pollfd& each) { return each.revents != 0; });
  return ready == watched.end() ? std::nullopt : std::optional<size_t>(ready - watched.begin());
}

std::vector<std::string> python_command(const std::string& module, const std::string& user) {
  std::error_code error;
  const std::string beside = fs::canonical(runtime::own_path(), error).parent_path();
  std::istringstream folders(text("{}:{}", beside, runtime::environment("PATH")));
  for (std::string folder; std::getline(folders, folder, ':');) {
    const std::string python = folder + "/python3";
    if (!folder.empty() && access(python.c_str(), X_OK) == 0)
      return {python, "-c", bootstrap, module, user};
  }
  runtime::refuse(text("{} needs Python, and finds no `python3`", user),
                  "it looks beside the `pavo` command, and then in $PATH");
}

}  // namespace pavo::optimizer
