#include "bindings/graph.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "graph/convolutions.h"
#include "graph/kernels.h"
#include "graph/products.h"
#include "graph/reductions.h"
#include "graph/views.h"
#include "optimizer/estimated.h"
#include "pipeline/kernel.h"

namespace pavo::bindings {

namespace nb = nanobind;

void bind_graph(nb::module_& module) {
  using namespace graph;
  using graph::Launch;
  nb::enum_<DType>(module, "DType")
      .value("bool", DType::Bool)
      .value("uint8", DType::U8)
      .value("int32", DType::I32)
      .value("int64", DType::I64)
      .value("float16", DType::F16)
      .value("bfloat16", DType::BF16)
      .value("float32", DType::F32);
  nb::enum_<Combine>(module, "Combine")
      .value("SUM", Combine::Sum)
      .value("MAX", Combine::Max)
      .value("MIN", Combine::Min);
  nb::class_<Window>(module, "Window").def(nb::init<Extents, Extents, Extents, Extents>());
  nb::class_<Launch>(module, "Launch")
      .def_ro("kernel", &Launch::kernel)
      .def_ro("source", &Launch::source)
      .def_ro("inputs", &Launch::inputs)
      .def_ro("input_shapes", &Launch::input_shapes)
      .def_ro("output", &Launch::output)
      .def_ro("shape", &Launch::shape)
      .def_ro("has_promise", &Launch::has_promise)
      .def_ro("is_product", &Launch::is_product);
  module.attr("helpers") = helpers();
  module.def("optimize_by_estimate", [](const std::string& source, const std::string& kernel) {
    const Target* chosen = pipeline::target_from_environment();
    const nb::gil_scoped_release released;
    auto [result, plan] = optimizer::optimize_by_estimate(
        source, kernel, chosen != nullptr ? *chosen : default_target());
    return std::pair(std::move(result), std::move(plan));
  });

  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("shape", &Graph::shape)
      .def("dtype", [](const Graph& self, Id id) { return self[id].dtype; })
      .def("input", &Graph::input)
      .def("constant", &Graph::constant)
      .def("arange",
           [](Graph& self, int64_t size) { return self.index(coordinates({size})[0], {size}); })
      .def("map", [](Graph& self, const std::string& function, const std::vector<Id>& operands,
                     DType dtype) { return self.map(function_named(function), operands, dtype); })
      .def("scan", &Graph::scan)
      .def("broadcast", broadcast)
      .def("reshape", reshape)
      .def("permute", permute)
      .def("slice", slice)
      .def("pad", pad)
      .def("concatenate", concatenate)
      .def("triangle", triangle)
      .def("gather", gather)
      .def("take", take)
      .def("reduce", reduce_axes)
      .def("matrix_product", matrix_product)
      .def("convolution", convolution)
      .def("transposed_convolution", transposed_convolution)
      .def("pool", pool)
      .def("adaptive_pool", adaptive_pool)
      .def("window_counts", window_counts)
      .def("adaptive_counts", adaptive_counts)
      .def("write_kernels", write_kernels);
}

}  // namespace pavo::bindings
