// What the pager knows of each page that it has taken from one sandbox.
#pragma once

#include <algorithm>
#include <vector>

#include "training/sandbox/pager/pool.h"

namespace pavo::sandbox {

struct Entry {
  Address address;
  /// Kept while the page is back, as it may well be unchanged when it is next taken.
  Packed packed;
  Address successor : 48 = 0;  ///< The page that last faulted after this one.
  uint64_t history : 8 = 0;    ///< Whether it was used in each recent step. Bit 0 is this one.
  uint64_t absent : 1 = false;
};

/// A sorted array, since a tree's nodes would weigh as much as many compressed pages do.
class PageTable {
 public:
  std::span<Entry> all() { return entries_; }

  std::span<Entry> within(Range range) {
    const auto first = std::ranges::lower_bound(entries_, range.start, {}, &Entry::address);
    return {first, std::ranges::lower_bound(first, entries_.end(), range.end, {}, &Entry::address)};
  }

  Entry* find(Address address) {
    const auto found = std::ranges::lower_bound(entries_, address, {}, &Entry::address);
    return found != entries_.end() && found->address == address ? &*found : nullptr;
  }

  /// Leaves entries for the absent pages and for `present`, which is sorted, and for no others.
  void track(std::span<const Address> present) {
    std::vector<Entry> merged;
    merged.reserve(present.size() + std::ranges::count_if(
                                        entries_, [](const Entry& entry) { return entry.absent; }));
    auto old = entries_.begin();
    const auto keep_absent_below = [&](Address limit) {
      for (; old != entries_.end() && old->address < limit; ++old)
        if (old->absent) merged.push_back(std::move(*old));
    };
    for (const Address address : present) {
      keep_absent_below(address);
      const bool known = old != entries_.end() && old->address == address;
      merged.push_back(known ? std::move(*old++) : Entry{address});
    }
    keep_absent_below(~Address{0});
    entries_ = std::move(merged);
  }

 private:
  std::vector<Entry> entries_;
};

}  // namespace pavo::sandbox
