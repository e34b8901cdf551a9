#include "training/sandbox/pager/pager.h"

#include <malloc.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>
#include <thread>

#include "training/sandbox/pager/tenant.h"

namespace pavo::sandbox {
namespace {

struct Message {
  char kind;
  std::vector<Descriptor> descriptors;
};

std::optional<Message> receive(int socket) {
  Message message;
  iovec data{&message.kind, 1};
  alignas(cmsghdr) char extra[CMSG_SPACE(8 * sizeof(int))];
  msghdr header{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = extra, .msg_controllen = sizeof extra};
  if (recvmsg(socket, &header, 0) <= 0) return std::nullopt;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
    const int* numbers = reinterpret_cast<const int*>(CMSG_DATA(rights));
    for (size_t index = 0; CMSG_LEN(index * sizeof(int)) < rights->cmsg_len; ++index)
      message.descriptors.emplace_back(numbers[index]);
  }
  return message;
}

class Image {
 public:
  Image(int process, Descriptor memory)
      : process_(process, std::move(memory)),
        ranges_(process_.anonymous_memory()),
        changing_(process_.control_blocks()) {}

  bool read(Address address, Page& page) const {
    const auto found = std::ranges::upper_bound(ranges_, address, {}, &Range::end);
    return found != ranges_.end() && found->contains(address) &&
           std::ranges::none_of(changing_, [&](Range block) { return block.contains(address); }) &&
           process_.read(address, {&page, 1});
  }

 private:
  Process process_;
  std::vector<Range> ranges_;
  std::vector<Range> changing_;
};

void host(Message request, Commons& commons, SiblingSteps& siblings, Cores& cores,
          std::atomic<int>& tenants) {
  std::vector<Descriptor>& ends = request.descriptors;
  if (ends.size() != 5) return;
  const Descriptor owner(dup(ends[0].get()));
  std::string answer = "ok";
  try {
    Connections connections{std::move(ends[0]), std::move(ends[1]), std::move(ends[2]),
                            std::move(ends[3]), std::move(ends[4])};
    auto tenant = std::make_unique<Tenant>(
        std::move(connections), static_cast<Policy>(request.kind), commons, siblings, cores);
    std::thread([&commons, &tenants, tenant = std::move(tenant)]() mutable {
      tenant->serve();
      tenant.reset();
      commons.pool.sweep();
      malloc_trim(0);
      --tenants;
      tenants.notify_one();
    }).detach();
    ++tenants;
  } catch (const std::exception& error) {
    answer = error.what();
  }
  send(owner.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
}

void prepare_process() {
  // One heap, so that all sandboxes reuse each other's holes; and work space goes straight back.
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 32 << 10);
  rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

void run_pager(int requests, int image_socket, int image_process) {
  prepare_process();
  std::optional<Message> greeting = receive(image_socket);
  if (!greeting || greeting->descriptors.empty()) throw std::runtime_error("there is no template");
  const Image image(image_process, std::move(greeting->descriptors[0]));
  Commons commons{[&](Address address, Page& page) { return image.read(address, page); }};
  SiblingSteps siblings;
  Cores cores;
  std::atomic<int> tenants = 0;
  for (;;) {
    pollfd events[] = {{requests, POLLIN}, {image_socket, POLLIN}};
    if (poll(events, std::size(events), -1) < 0) continue;
    if (events[1].revents) _exit(1);
    std::optional<Message> request = receive(requests);
    if (!request) break;
    host(std::move(*request), commons, siblings, cores, tenants);
  }
  // If the owner has died, its copies of the userfaultfds are gone, and the workers must go first.
  for (int left; (left = tenants) > 0;) tenants.wait(left);
  _exit(0);
}

}  // namespace pavo::sandbox
