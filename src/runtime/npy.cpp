#include "runtime/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/text.h"
#include "runtime/errors.h"
#include "runtime/signature.h"

namespace pavo::runtime {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// NumPy's code for the type, without a byte order; empty if it has none.
std::string_view type_code(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "b1";
    case DType::U8: return "u1";
    case DType::I32: return "i4";
    case DType::I64: return "i8";
    case DType::F16: return "f2";
    case DType::F32: return "f4";
    default: return "";
  }
}

std::string type_name(std::string_view code) {
  const size_t kind = std::string_view("fiuc").find(code.substr(0, 1));
  int bytes = 0;
  if (code.size() > 1) std::from_chars(code.data() + 1, code.data() + code.size(), bytes);
  if (kind == std::string_view::npos || bytes <= 0 || bytes > 64) return text("`{}`", code);
  return text("{}{}", std::array{"float", "int", "uint", "complex"}[kind], 8 * bytes);
}

struct Header {
  std::string_view code;
  bool big_endian = false;
  bool column_major = false;
  std::vector<int64_t> shape;
};

class Reader {
 public:
  Reader(std::string_view contents, const std::string& path) : rest_(contents), path_(path) {}

  Header header() {
    if (rest_.starts_with("PK\3\4"))
      fail("it is a zip archive, such as an .npz; save one array with np.save");
    if (!rest_.starts_with(magic)) fail("it does not start like one");
    const int major = take(magic.size() + 2)[magic.size()];
    if (major < 1 || major > 3) fail(text("its version is {}, and Pavo reads 1 to 3", major));
    uint32_t length = 0;
    const std::string_view length_bytes = take(major == 1 ? 2 : 4);
    std::memcpy(&length, length_bytes.data(), length_bytes.size());
    dictionary_ = take(length);

    Header header{.code = enclosed("descr", "'\"", "'\"")};
    header.big_endian = header.code.starts_with('>');
    if (header.code.find_first_of("<>|=") == 0) header.code.remove_prefix(1);
    const std::string_view order = value_of("fortran_order");
    header.column_major = order.starts_with("True");
    if (!header.column_major && !order.starts_with("False")) fail("its order is unreadable");
    header.shape = extents(enclosed("shape", "(", ")"));
    return header;
  }

  /// The rest of the file, which must be exactly as long as the header says.
  std::string_view data(int64_t bytes) {
    if (bytes > largest_tensor_bytes) fail("its shape is past the limit of 2^48 bytes");
    const std::string_view taken = take(bytes);
    if (!rest_.empty())
      fail(text("it has {} bytes more than its shape accounts for", rest_.size()));
    return taken;
  }

 private:
  std::string_view take(size_t count) {
    if (count > rest_.size()) fail(text("it is cut short by {} bytes", count - rest_.size()));
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  [[noreturn]] void fail(const std::string& reason) const {
    refuse(text("`{}` is not a readable .npy file: {}", path_, reason));
  }

  /// The dictionary's text from this key's value on.
  std::string_view value_of(std::string_view key) const {
    const size_t colon = dictionary_.find(':', dictionary_.find(key));
    if (colon == std::string_view::npos) fail(text("its header has no `{}`", key));
    const size_t start = dictionary_.find_first_not_of(' ', colon + 1);
    return dictionary_.substr(std::min(start, dictionary_.size()));
  }

  std::string_view enclosed(std::string_view key, const char* open, const char* close) const {
    const std::string_view value = value_of(key);
    const size_t end = value.find_first_of(close, 1);
    if (value.find_first_of(open) != 0 || end == std::string_view::npos) {
      fail(text("its `{}` is not that of a plain array", key));
    }
    return value.substr(1, end - 1);
  }

  std::vector<int64_t> extents(std::string_view list) const {
    std::vector<int64_t> shape;
    // Python 2 wrote an L after each number.
    for (size_t at = 0; (at = list.find_first_not_of(" ,L", at)) != std::string_view::npos;) {
      int64_t extent = 0;
      const auto [stop, error] = std::from_chars(&list[at], list.data() + list.size(), extent);
      if (error != std::errc() || extent < 0) fail("its shape is unreadable");
      shape.push_back(extent);
      at = stop - list.data();
    }
    return shape;
  }

  std::string_view rest_;
  std::string_view dictionary_;
  const std::string& path_;
};

/// The type to read the file's elements as.
DType stored_type(const Header& header, const std::string& path, const TensorParameter& parameter) {
  const DType wanted = parameter.dtype;
  if (!type_code(wanted).empty()) {
    if (header.code == type_code(wanted)) return wanted;
  } else {
    const int size = size_in_bytes(wanted);
    if (header.code == "f4") return DType::F32;
    if (header.code == text("u{}", size) || header.code == text("V{}", size)) return wanted;
    if (header.code == "f1" && wanted == DType::F8E5M2) return wanted;  // As ml_dtypes saves it.
  }
  refuse_dtype(parameter, text("{} in `{}`", type_name(header.code), path));
}

void copy_elements(std::string_view data, const Header& header, HostTensor& tensor) {
  const int size = size_in_bytes(tensor.dtype);
  if (!header.column_major) std::copy(data.begin(), data.end(), tensor.bytes.begin());
  const TensorView view = tensor.view();
  for (int64_t stored = 0; header.column_major && stored < tensor.size(); ++stored) {
    int64_t position = 0;
    int64_t rest = stored;
    for (int axis = 0; axis < view.rank; ++axis) {
      position += rest % view.shape[axis] * view.strides[axis];
      rest /= view.shape[axis];
    }
    std::memcpy(&tensor.bytes[position * size], &data[stored * size], size);
  }
  for (auto at = tensor.bytes.begin(); header.big_endian && at != tensor.bytes.end(); at += size) {
    std::reverse(at, at + size);
  }
}

HostTensor converted(const HostTensor& floats, DType dtype) {
  HostTensor result(dtype, floats.shape);
  for (int64_t i = 0; i < result.size(); ++i) result.set(i, {.real = floats.at(i)});
  return result;
}

}  // namespace

HostTensor parse_npy(std::string_view contents, const std::string& path,
                     const TensorParameter& parameter) {
  Reader reader(contents, path);
  const Header header = reader.header();
  const DType stored = stored_type(header, path, parameter);
  if (header.shape.size() != parameter.shape.size()) {
    refuse_rank(parameter, static_cast<int>(header.shape.size()));
  }
  const std::string_view data =
      reader.data(byte_range(TensorView::dense(stored, header.shape, false)).end);
  HostTensor tensor(stored, header.shape);
  copy_elements(data, header, tensor);
  if (stored != parameter.dtype) return converted(tensor, parameter.dtype);
  return tensor;
}

std::string to_npy(const HostTensor& tensor) {
  if (type_code(tensor.dtype).empty()) return to_npy(converted(tensor, DType::F32));
  std::string dictionary =
      text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
           size_in_bytes(tensor.dtype) == 1 ? '|' : '<', type_code(tensor.dtype),
           join(tensor.shape), tensor.shape.size() == 1 ? "," : "");
  // The data starts on a multiple of 64 bytes, after a version, a length and a newline.
  while ((magic.size() + 4 + dictionary.size() + 1) % 64 != 0) dictionary += ' ';
  dictionary += '\n';
  std::string file(magic);
  file += {1, 0, static_cast<char>(dictionary.size()), static_cast<char>(dictionary.size() >> 8)};
  return file.append(dictionary).append(tensor.bytes.data(), tensor.bytes.size());
}

}  // namespace pavo::runtime
