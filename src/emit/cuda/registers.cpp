// Instructions on registers.
#include "base/text.h"
#include "emit/arithmetic.h"
#include "emit/cuda/spelling.h"

namespace pavo::cuda {

const char* const arithmetic_prelude = R"(#define DEVICE static __device__ __forceinline__
#define BINARY(name, type, instruction) DEVICE type name(float a, float b) { \
  type r; asm(instruction : "=" CONSTRAINT_##type(r) : "f"(a), "f"(b)); return r; }
#define CONSTRAINT_float "f"
#define CONSTRAINT_unsigned "r"
BINARY(maximum, float, "max.NaN.f32 %0, %1, %2;")
BINARY(minimum, float, "min.NaN.f32 %0, %1, %2;")
BINARY(divide, float, "div.full.f32 %0, %1, %2;")
BINARY(to_bf16, unsigned, "cvt.rn.bf16x2.f32 %0, %2, %1;")
BINARY(to_f16, unsigned, "cvt.rn.f16x2.f32 %0, %2, %1;")
BINARY(to_f8e4m3, unsigned, "{.reg .b16 h; cvt.rn.satfinite.e4m3x2.f32 h, %2, %1; cvt.u32.u16 %0, h;}")
BINARY(to_f8e5m2, unsigned, "{.reg .b16 h; cvt.rn.satfinite.e5m2x2.f32 h, %2, %1; cvt.u32.u16 %0, h;}")
DEVICE float power_of_2(float x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
DEVICE float from_bf16(unsigned x) { return __uint_as_float(x << 16); }
DEVICE float from_f16(unsigned x) {
  float r; asm("cvt.f32.f16 %0, %1;" : "=f"(r) : "h"((unsigned short)x)); return r; }
DEVICE float from_f8e5m2(unsigned x) { return from_f16(x << 8); }
DEVICE float from_f8e4m3(unsigned x) {
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(x) : "h"((unsigned short)x)); return from_f16(x); }
DEVICE bool elect() {
  unsigned r; asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(r)); return r; }
)";

namespace {

/// As a printf format that prints itself.
std::string escaped(const std::string& piece) {
  std::string result;
  for (const char byte : piece) {
    const bool plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?';
    if (byte == '%') result += '%';
    if (byte != 0)
      result += plain ? std::string(1, byte)
                      : text("\\{:03o}", static_cast<int>(static_cast<unsigned char>(byte)));
  }
  return result;
}

}  // namespace

void write(Output& out, const thread::Special& special) {
  out.writer.set_elements({&special.result, 1}, [&](size_t) -> std::string {
    switch (special.kind) {
      case thread::Special::Kind::ThreadIndex: return "threadIdx.x";
      case thread::Special::Kind::WarpIndex: return "__shfl_sync(~0u, threadIdx.x / 32, 0)";
      case thread::Special::Kind::ClusterRank: return "blockIdx.x % cluster_size";
      // In a cluster the block's rank is in the address's upper bits, which descriptors lack.
      case thread::Special::Kind::SharedBase: return "shared & 0x3ffff";
      case thread::Special::Kind::Elected: return "elect()";
    }
    throw InternalError("unknown special register");
  });
}

void write(Output& out, const thread::Shuffle& shuffle) {
  out.writer.set_elements(shuffle.results, [&](size_t i) {
    return text("__shfl_xor_sync(~0u, {}, {})", out.writer.element(shuffle.sources[i]),
                shuffle.mask);
  });
}

void write(Output& out, const thread::Print& print) {
  std::string format;
  std::string arguments;
  for (size_t i = 0; i < print.values.size(); ++i) {
    const DType type = out.writer.dtype(print.values[i]);
    const std::string value = out.writer.element(print.values[i]);
    format += escaped(print.pieces[i]);
    if (type == DType::Bool) {
      format += "%s";
      arguments += text(", {} ? \"True\" : \"False\"", value);
    } else {
      format += is_float(type) ? "%g" : "%lld";
      arguments += ", " + emit::converted(value, type, is_float(type) ? DType::F32 : DType::I64);
    }
  }
  out.writer.line(text("printf(\"{}{}\\n\"{});", format, escaped(print.pieces.back()), arguments));
}

}  // namespace pavo::cuda
