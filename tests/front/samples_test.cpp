#include <gtest/gtest.h>

#include <iostream>

#include "front/front.h"
#include "ir/tile_print.h"

namespace pavo::front {
namespace {

TEST(Samples, Build) {
  for (const std::string name : {"attention", "expert_matmul", "gemm_hopper", "gemm_staged",
                                 "matmul", "softmax", "transpose"}) {
    const Module module = Module::from_file(PAVO_SOURCE_DIR "/examples/kernels/" + name + ".py");
    EXPECT_EQ(module.kernel_names(), std::vector{name});
    const tile::Kernel kernel = module.build(name);
    EXPECT_EQ(kernel.name, name);
  }
}

}  // namespace
}  // namespace pavo::front
