#include "training/sandbox/pager/prefetch.h"

#include <gmock/gmock.h>

namespace pavo::sandbox {
namespace {

using Pages = std::vector<Address>;
using testing::ElementsAre;
using testing::IsEmpty;

/// A sandbox of a thousand absent pages, numbered from 1.
class Simulated {
 public:
  explicit Simulated(SiblingSteps& siblings) : prefetcher_(table_, siblings) {
    Pages addresses;
    for (Address page = 1; page <= 1000; ++page) addresses.push_back(page * page_size);
    table_.track(addresses);
    pause();
  }

  Pages begin_step() { return in_order(prefetcher_.begin_step()); }

  Pages fault(Address page) {
    Entry& entry = *table_.find(page * page_size);
    entry.absent = false;
    Guesses guesses;
    prefetcher_.note_fault(entry, guesses);
    return in_order(guesses);
  }

  void pause() {
    prefetcher_.end_step();
    for (Entry& entry : table_.all()) {
      entry.packed = Packed(Codec::zstd, 0, {});
      entry.absent = true;
    }
  }

  void step(const Pages& faults) {
    begin_step();
    for (const Address page : faults) fault(page);
    pause();
  }

 private:
  static Pages in_order(const Guesses& guesses) {
    Pages pages(guesses.rbegin(), guesses.rend());
    for (Address& page : pages) page /= page_size;
    return pages;
  }

  PageTable table_;
  Prefetcher prefetcher_;
};

TEST(Prefetch, FollowsAStrideInEitherDirection) {
  SiblingSteps siblings;
  Simulated box(siblings);
  EXPECT_THAT(box.fault(10), IsEmpty());
  EXPECT_THAT(box.fault(11), ElementsAre(13, 12));
  EXPECT_THAT(box.fault(500), IsEmpty());
  EXPECT_THAT(box.fault(497), IsEmpty());
  EXPECT_THAT(box.fault(494), ElementsAre(482, 485, 488, 491));
}

TEST(Prefetch, FollowsSuccessors) {
  SiblingSteps siblings;
  Simulated box(siblings);
  box.step({700, 30, 400, 90});
  box.begin_step();
  EXPECT_THAT(box.fault(30), ElementsAre(90, 400));
}

TEST(Prefetch, StartsWithWhatIsUsedMostAndForgetsWhatIsNot) {
  SiblingSteps siblings;
  Simulated box(siblings);
  box.step({300, 700});
  box.step({100, 700});
  EXPECT_THAT(box.begin_step(), ElementsAre(700, 100));
}

TEST(Prefetch, TakesWhatMostSiblingsUsedAtTheSameStep) {
  SiblingSteps siblings;
  for (const Address own : {100, 200, 300}) {
    Simulated sibling(siblings);
    sibling.step({900});
    sibling.step({500, own});
  }
  Simulated box(siblings);
  EXPECT_THAT(box.begin_step(), ElementsAre(900));
  EXPECT_THAT(box.begin_step(), ElementsAre(500));
}

}  // namespace
}  // namespace pavo::sandbox
