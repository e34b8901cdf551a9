// The ring through which a cluster's threads learn their next unit of work.
#include "base/text.h"
#include "emit/cuda/spelling.h"

namespace pavo::cuda {
namespace {

// The helpers take an address in this block and act on its twin in block `rank`. The number is sent
// as bytes that the barrier expects, since a release to the cluster would stall the producer.
constexpr const char* with_clusters = R"(DEVICE unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank)); return address; }
DEVICE void queue_wait(unsigned barrier, unsigned parity) {
  asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}"
               :: "r"(barrier), "r"(parity) : "memory"); }
DEVICE void queue_send(unsigned slot, unsigned barrier, unsigned rank, long long number) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%1], 8;"
               "st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %2, [%1];"
               :: "r"(in_block(slot, rank)), "r"(in_block(barrier, rank)), "l"(number) : "memory"); }
DEVICE void queue_release(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(in_block(barrier, 0)) : "memory"); }
)";

// `st.async` is an illegal instruction in a launch without clusters.
constexpr const char* without_clusters =
    R"(DEVICE void queue_wait(unsigned barrier, unsigned parity) {
  asm volatile("{.reg .pred p; again: mbarrier.test_wait.parity.shared.b64 p, [%0], %1; @!p bra again;}"
               :: "r"(barrier), "r"(parity) : "memory"); }
DEVICE void queue_release(unsigned barrier) {
  asm volatile("{.reg .b64 state; mbarrier.arrive.shared.b64 state, [%0];}" :: "r"(barrier) : "memory"); }
DEVICE void queue_send(unsigned slot, unsigned barrier, unsigned, long long number) {
  asm volatile("st.shared.b64 [%0], %1;" :: "r"(slot), "l"(number) : "memory"); queue_release(barrier); }
)";

// One draw follows each unit, so the last draw knows itself, and zeroes the counter for the next
// launch.
//
// An arrival can overtake the load before it, and the next number would then replace the one that
// is still to be read. So the release depends on the number, which is never negative.
constexpr const char* next_work = R"(template <bool whole_warps>
DEVICE long long next_work(unsigned long long* counter, long long units, unsigned barriers, unsigned numbers, unsigned turn, bool draws) {
  const unsigned stage = turn % queue_stages, parity = turn / queue_stages % 2;
  const unsigned full = barriers + 16 * stage, empty = full + 8, slot = numbers + 8 * stage;
  long long number;
  if (draws) {
    const long long drawn = atomicAdd(counter, 1ull);
    if (drawn == units - 1) *counter = 0;
    number = gridDim.x / cluster_size + drawn;
    queue_wait(empty, parity ^ 1);
    for (unsigned rank = 0; rank < cluster_size; ++rank) queue_send(slot, full, rank, number);
  }
  queue_wait(full, parity);
  asm volatile("ld.shared.b64 %0, [%1];" : "=l"(number) : "r"(slot) : "memory");
  if (whole_warps) number = __shfl_sync(~0u, number, 0);
  if (number >= 0 && (!whole_warps || threadIdx.x % 32 == 0)) queue_release(empty);
  return number;
}

)";

}  // namespace

std::string work_queue_prelude(int cluster) {
  return text("constexpr unsigned queue_stages = {};\n{}{}", thread::WorkLoop::Queue::stages,
              cluster > 1 ? with_clusters : without_clusters, next_work);
}

}  // namespace pavo::cuda
