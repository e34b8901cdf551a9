// A kernel with one parameter of each kind, for tests to fill in.
#pragma once

#include <string>

#include "base/text.h"
#include "front/front.h"

namespace pavo::front {

inline std::string indented(const std::string& code, int columns) {
  const std::string margin(columns, ' ');
  std::string result = margin;
  for (const char c : code) result += c == '\n' ? "\n" + margin : std::string(1, c);
  return result + "\n";
}

/// `body` is the whole of the kernel's body, and `top` is at the top level of the file.
inline std::string kernel_file(const std::string& body, const std::string& top = "") {
  return text(R"(import pavo as pv
M, N = pv.dims("M", "N")
{}
@pv.kernel
def kernel(x: pv.In[pv.f32, M, N], h: pv.In[pv.bf16, M, 64], ids: pv.In[pv.i32, M],
           y: pv.Out[pv.f32, M, N], z: pv.InOut[pv.i32, M], scale: pv.f32, n: pv.i32,
           B: pv.Const[16, 32] = 32, FAST: pv.Const = False):
{})",
              top, indented(body, 4));
}

/// `code` is inside `for i in pv.grid(M)`, with a tile `t` of f32[32, 16] and a buffer `s` of it.
inline std::string in_grid(const std::string& code) {
  return "s = pv.shared(pv.f32, (32, 16))\nfor i in pv.grid(M):\n"
         "    t = pv.zeros((32, 16))\n" +
         indented(code, 4);
}

inline tile::Kernel build(const std::string& source, const Constants& constants = {}) {
  return Module::from_text("kernel.py", source).build("kernel", constants);
}

}  // namespace pavo::front
