// Each MFMA kernel promises exactly what its Hopper sibling does.
#include <gtest/gtest.h>

#include "front/front.h"
#include "ir/contract_difference.h"

namespace pavo::front {
namespace {

Contract contract_of(const std::string& path) {
  const Module module = Module::from_file(PAVO_SOURCE_DIR "/" + path);
  const std::string name = module.kernel_names().back();
  return module.is_program(name) ? module.build_program(name).contract
                                 : module.build(name).contract;
}

TEST(Siblings, ShareTheirContracts) {
  for (const auto& [hopper, amd] :
       {std::pair{"examples/kernels/gemm_hopper.py", "examples/amd/gemm.py"},
        std::pair{"examples/kernels/attention.py", "examples/amd/attention.py"},
        std::pair{"python/pavo/ops/kernels/moe.py", "examples/amd/moe.py"}}) {
    const auto difference = contract_difference(contract_of(hopper), contract_of(amd));
    EXPECT_EQ(difference ? difference->message : "", "") << amd;
  }
}

}  // namespace
}  // namespace pavo::front
