#include "training/sandbox/pager/userfault.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace pavo::sandbox {

Descriptor Userfault::create(int device) {
  constexpr int flags = O_CLOEXEC | O_NONBLOCK;
  constexpr unsigned new_descriptor = _IO(0xAA, 0);
  long number = ioctl(device, new_descriptor, flags);
  if (number < 0) number = syscall(SYS_userfaultfd, flags);
  Descriptor descriptor(checked(number, "userfaultfd"));
  uffdio_api api{.api = UFFD_API, .features = UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_UNMAP};
  checked(ioctl(descriptor.get(), UFFDIO_API, &api), "userfaultfd's events");
  return descriptor;
}

bool Userfault::watch(Range mapping) const {
  uffdio_register request{.range = {mapping.start, mapping.end - mapping.start},
                          .mode = UFFDIO_REGISTER_MODE_MISSING};
  return ioctl(descriptor(), UFFDIO_REGISTER, &request) == 0;
}

std::optional<Userfault::Event> Userfault::next() const {
  uffd_msg message;
  if (read(descriptor(), &message, sizeof message) != sizeof message) return std::nullopt;
  if (message.event != UFFD_EVENT_PAGEFAULT)
    return Event{Event::discarded, {message.arg.remove.start, message.arg.remove.end}};
  const Address page = message.arg.pagefault.address / page_size * page_size;
  return Event{Event::fault, {page, page + page_size}};
}

size_t Userfault::fill(Address start, std::span<const Page> pages) const {
  uffdio_copy request{.dst = start,
                      .src = reinterpret_cast<Address>(pages.data()),
                      .len = pages.size_bytes(),
                      .mode = UFFDIO_COPY_MODE_DONTWAKE};
  if (ioctl(descriptor(), UFFDIO_COPY, &request) == 0) return pages.size();
  if (errno == ENOENT && pages.size() > 1) return fill(start, pages.first(pages.size() / 2));
  // A munmap that overtakes the call gives ENOENT. Its event is on the way, as after EAGAIN.
  if (errno != EAGAIN && errno != ENOENT) checked(-1, "restoring a page");
  return request.copy > 0 ? request.copy / page_size : 0;
}

bool Userfault::fill_with_zeros(Range range) const {
  uffdio_zeropage request{.range = {range.start, range.end - range.start},
                          .mode = UFFDIO_ZEROPAGE_MODE_DONTWAKE};
  if (ioctl(descriptor(), UFFDIO_ZEROPAGE, &request) == 0 || request.zeropage > 0) return true;
  const Address pages = request.range.len / page_size;
  if (errno == ENOENT && pages > 1)
    return fill_with_zeros({range.start, range.start + pages / 2 * page_size});
  return errno != EAGAIN;
}

void Userfault::wake(Address page) const {
  uffdio_range range{page, page_size};
  ioctl(descriptor(), UFFDIO_WAKE, &range);
}

}  // namespace pavo::sandbox
