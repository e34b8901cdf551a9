// pavo.train._analysis: what can be said of a Python program without running it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "syntax/file.h"
#include "training/reward/program.h"
#include "training/reward/reply.h"
#include "training/reward/ssa/ssa.h"
#include "training/reward/taint/taint.h"

namespace nb = nanobind;

namespace pavo::reward {
namespace {

struct Review {
  bool is_empty = false;
  std::vector<Weakness> weaknesses;
  std::optional<std::string> fault;  ///< Why it was not analysed.
};

Review review(const std::string& source, const std::vector<std::string>& entries) {
  try {
    const syntax::Module module = syntax::parse_module("", source);
    return {is_empty(module.body), find_weaknesses(module.body, entries)};
  } catch (const UserError& error) {
    return {.fault = text("line {}: {}", error.finding().span.line, error.finding().message)};
  } catch (const ssa::TooComplex& error) {
    return {.fault = text("it was not analysed, since {}", error.what())};
  }
}

/// The tree as nested tuples, for the comparison with CPython's.
struct Tuples {
  template <typename Item>
  static nb::object of(const std::vector<Item>& items) {
    nb::list list;
    for (const Item& item : items) list.append(of(item));
    return list;
  }
  static nb::object of(const std::optional<syntax::Expression>& node) {
    return node ? of(*node) : nb::none();
  }
  static nb::object of(syntax::Operator op) { return nb::int_(static_cast<int>(op)); }
  static nb::object of(const syntax::Parameter& each) {
    return nb::make_tuple(each.name, of(each.annotation), of(each.default_value),
                          each.positional_only, each.keyword_only, each.variadic,
                          each.takes_keywords);
  }
  static nb::object of(const syntax::Expression& node) {
    return nb::make_tuple(static_cast<int>(node.kind), node.span.line,
                          nb::bytes(node.text.data(), node.text.size()), node.integer, node.real,
                          of(node.operators), of(node.parameters), of(node.children));
  }
  static nb::object of(const syntax::Statement& node) {
    return nb::make_tuple(static_cast<int>(node.kind), node.span.line, of(node.value),
                          of(node.targets), of(node.op), of(node.detail), of(node.parameters),
                          of(node.type_parameters), of(node.decorators), node.is_async,
                          of(node.body), of(node.clauses), of(node.otherwise));
  }
};

}  // namespace
}  // namespace pavo::reward

NB_MODULE(_analysis, module) {
  using namespace pavo::reward;
  nb::class_<Step>(module, "Step").def_ro("line", &Step::line).def_ro("text", &Step::text);
  nb::class_<Weakness>(module, "Weakness")
      .def_ro("cwe", &Weakness::cwe)
      .def_ro("line", &Weakness::line)
      .def_ro("message", &Weakness::message)
      .def_ro("path", &Weakness::path);
  nb::class_<Review>(module, "Review")
      .def_ro("is_empty", &Review::is_empty)
      .def_ro("weaknesses", &Review::weaknesses)
      .def_ro("fault", &Review::fault);
  module.def("review", review, nb::call_guard<nb::gil_scoped_release>());
  module.def("program_in", program_in);
  module.def("syntax_tree", [](const std::string& source) {
    return Tuples::of(pavo::syntax::parse_module("", source).body);
  });
}
