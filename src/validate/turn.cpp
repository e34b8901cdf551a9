#include "validate/turn.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/time.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/files.h"

namespace pavo::validation {
namespace {

/// Returns what the timer had left.
itimerval set_timer(const itimerval& value) {
  itimerval left{};
  setitimer(ITIMER_REAL, &value, &left);
  return left;
}

/// The GPU's name among all of the machine's, whichever of them this process sees.
std::string name_on_machine(int index) {
  std::string_view visible = runtime::environment("CUDA_VISIBLE_DEVICES");
  if (visible.empty()) return std::to_string(index);
  for (int i = 0; i < index; ++i) visible.remove_prefix(visible.find(',') + 1);
  std::string name(visible.substr(0, visible.find(',')));
  std::erase(name, '/');
  return name;
}

}  // namespace

TimeLimit::TimeLimit(int seconds) {
  std::signal(SIGALRM, SIG_DFL);
  set_timer({.it_value = {.tv_sec = seconds}});
}

TimeLimit::~TimeLimit() { set_timer({}); }

Turn::Turn(runtime::Device device) {
  if (!device.is_gpu()) return;
  std::error_code error;
  const std::filesystem::path path =
      std::filesystem::temp_directory_path(error) /
      text("pavo-{}-gpu-{}.lock", getuid(), name_on_machine(device.index));
  descriptor_ = open(path.c_str(), O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (descriptor_ < 0) {
    throw runtime::DeviceError(
        text("cannot open the GPU's lock `{}`: {}", path.string(), std::strerror(errno)),
        "set TMPDIR to a folder that can be written");
  }
  const itimerval left = set_timer({});
  while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
  }
  set_timer(left);
}

Turn::~Turn() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace pavo::validation
