#include "training/sandbox/pager/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace pavo::sandbox {

std::vector<Mapping> writable_mappings(const std::string& maps) {
  std::vector<Mapping> mappings;
  for (size_t line = 0, end; (end = maps.find('\n', line)) != std::string::npos; line = end + 1) {
    char* after;
    const Address first = std::strtoull(&maps[line], &after, 16);
    const Address last = std::strtoull(after + 1, &after, 16);
    const std::string_view rest(after, &maps[end]);
    if (rest.starts_with(" rw-p "))
      mappings.push_back({{first, last}, rest.starts_with(" rw-p 00000000 00:00 0 ")});
  }
  return mappings;
}

Process::Process(int id, Descriptor memory)
    : handle_(checked(syscall(SYS_pidfd_open, id, 0), "pidfd_open")),
      folder_(checked(open(("/proc/" + std::to_string(id)).c_str(), O_PATH), "/proc")),
      page_map_(checked(openat(folder_.get(), "pagemap", O_RDONLY), "pagemap")),
      memory_(std::move(memory)) {}

void Process::signal(int number) const {
  syscall(SYS_pidfd_send_signal, handle_.get(), number, nullptr, 0);
}

void Process::kill_and_wait() const {
  signal(SIGKILL);
  pollfd exit{handle_.get(), POLLIN};
  while (poll(&exit, 1, -1) < 0) continue;
}

bool Process::has_thread(int thread) const {
  return faccessat(folder_.get(), ("task/" + std::to_string(thread)).c_str(), F_OK, 0) == 0;
}

bool Process::has_one_thread() const {
  struct stat threads;
  return fstatat(folder_.get(), "task", &threads, 0) == 0 && threads.st_nlink == 3;
}

bool Process::is_stopped() const {
  const std::vector<std::string> threads = list_folder(folder_.get(), "task");
  return !threads.empty() && std::ranges::all_of(threads, [&](const std::string& thread) {
    const std::string facts = read_file(folder_.get(), "task/" + thread + "/stat");
    const size_t after_name = facts.rfind(") ");
    return after_name != std::string::npos && facts[after_name + 2] == 'T';
  });
}

std::vector<Range> Process::anonymous_memory() const {
  const std::string status = read_file(folder_.get(), "status");
  const std::string maps = read_file(folder_.get(), "maps");
  if (bytes_field(status, "VmLck") > 0 || bytes_field(status, "VmPin") > 0 ||
      maps.find(" /dev/nvidia") != std::string::npos)
    return {};
  std::vector<Range> ranges;
  for (const Mapping& mapping : writable_mappings(maps))
    if (mapping.anonymous) ranges.push_back(mapping.range);
  return ranges;
}

std::vector<Range> Process::control_blocks() const {
  std::vector<Range> blocks;
  for (const std::string& thread : list_folder(folder_.get(), "task")) {
    // The C library keeps the head of a thread's robust mutexes in its control block.
    Address head;
    size_t size;
    if (syscall(SYS_get_robust_list, std::stoi(thread), &head, &size) < 0) return {};
    const Address page = head / page_size * page_size;
    if (head != 0) blocks.push_back({page - page_size, page + 2 * page_size});
  }
  return blocks;
}

std::vector<Address> Process::private_pages(Range range) const {
  constexpr uint64_t present = 1ull << 63, of_file = 1ull << 61, exclusive = 1ull << 56;
  std::vector<Address> pages;
  uint64_t entries[512];
  for (Address address = range.start; address < range.end;) {
    const size_t count = std::min<size_t>(std::size(entries), (range.end - address) / page_size);
    const ssize_t size = count * sizeof(uint64_t);
    if (pread(page_map_.get(), entries, size, address / page_size * sizeof(uint64_t)) != size)
      break;
    for (size_t index = 0; index < count; ++index, address += page_size)
      if ((entries[index] & (present | of_file | exclusive)) == (present | exclusive))
        pages.push_back(address);
  }
  return pages;
}

bool Process::read(Address start, std::span<Page> pages) const {
  return pread(memory_.get(), pages.data(), pages.size_bytes(), start) == pages.size_bytes();
}

}  // namespace pavo::sandbox
