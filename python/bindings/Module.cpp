// The Python extension.
#include "Bindings.h"
#include "torch-layout/Core/Interrupt.h"
#include "torch-layout/Core/Layouts.h"
#include "torch-layout/MLIR/Checkpoint.h"
#include "torch-layout/Passes/Passes.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace nb::literals;
using namespace torch_layout;

namespace {

/// Names and locations come from the model, and need not be UTF-8.
nb::object toText(const std::string &text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

template <typename Range> nb::tuple toTuple(const Range &values) {
  nb::list items;
  for (int64_t value : values)
    items.append(value == kDynamic ? nb::none() : nb::object(nb::int_(value)));
  return nb::tuple(items);
}

/// Python's `dict`, which takes its items as keywords.
nb::handle dict() { return nb::dict().type(); }

nb::object toDict(const Report::Pin &pin) {
  return dict()("op"_a = toText(pin.op), "kind"_a = pin.kind, "reason"_a = pin.reason);
}

nb::object toDict(const Report::Permute &permute) {
  std::string remedy = permute.before.remedy;
  if (const std::string &other = permute.after.remedy; !other.empty() && other != remedy)
    remedy += (remedy.empty() ? "" : " or ") + other;
  return dict()("function"_a = toText(permute.function), "shape"_a = toTuple(permute.shape),
                "dims"_a = toTuple(permute.dims), "dtype"_a = permute.dtype, "bytes"_a = permute.bytes,
                "location"_a = toText(permute.location), "before"_a = toDict(permute.before),
                "after"_a = toDict(permute.after), "remedy"_a = toText(remedy));
}

nb::dict toDict(Traffic permutes, std::map<Copy, Traffic> copies) {
  copies[Copy::Transpose] = permutes;
  nb::dict entry;
  for (size_t kind = 0; kind < kCopyNames.size(); ++kind) {
    Traffic traffic = copies[static_cast<Copy>(kind)];
    entry[nb::cast(kCopyNames.at(kind))] = nb::make_tuple(traffic.permutes, traffic.bytes);
  }
  return entry;
}

nb::dict toDict(const std::map<int, Order> &layouts) {
  nb::dict entry;
  for (const auto &[index, layout] : layouts)
    entry[nb::int_(index)] = toTuple(layout);
  return entry;
}

nb::dict toDict(const Report &report) {
  nb::dict result;
  result["permutes_before"] = report.before.permutes;
  result["permutes_after"] = report.after.permutes;
  result["bytes_before"] = report.before.bytes;
  result["bytes_after"] = report.after.bytes;
  result["copies_before"] = toDict(report.before, report.copiesBefore);
  result["copies_after"] = toDict(report.after, report.copiesAfter);
  result["input_layouts"] = toDict(report.inputLayouts);
  result["output_layouts"] = toDict(report.outputLayouts);
  nb::dict states;
  for (const auto &[name, layout] : report.stateLayouts)
    states[toText(name)] = toTuple(layout);
  result["state_layouts"] = states;
  result["rewrites"] = nb::tuple(nb::cast(std::vector(report.rewrites.begin(), report.rewrites.end())));
  result["proven_minimal"] = report.provenMinimal;
  result["has_dynamic_sizes"] = report.hasDynamicSizes;
  result["permutes"] =
      mapped(report.permutes, [](const Report::Permute &permute) { return toDict(permute); });
  result["nodes"] = mapped(report.nodes, [](const Report::Node &node) {
    return dict()("function"_a = toText(node.function), "op"_a = toText(node.op),
                  "location"_a = toText(node.location), "layout"_a = node.layout, "pinned"_a = node.pinned);
  });
  result["edges"] = mapped(report.edges, [](const Report::Edge &edge) {
    return dict()("source"_a = edge.source, "target"_a = edge.target, "permute"_a = edge.permute);
  });
  return result;
}

/// While it lives, Python's signal handlers run during the passes, so that Ctrl-C need not wait for them.
struct SignalPolling {
  SignalPolling() {
    interruptCheck = [] {
      if (PyErr_CheckSignals() != 0)
        throw nb::python_error();
    };
  }
  ~SignalPolling() { interruptCheck = nullptr; }
};

/// A refusal is a ValueError of three parts: the words before its place, its location, and the words after.
nb::dict foldAndReport(nb::handle operation, const Options &options) {
  SignalPolling polling;
  Borrowed scope(operation);
  try {
    return toDict(foldPermutes(scope.operation(), options));
  } catch (const ir::Refusal &refusal) {
    std::string words = refusal.what();
    PyErr_SetObject(PyExc_ValueError,
                    nb::make_tuple(toText(words.substr(0, refusal.placeAt)), toText(refusal.location.str()),
                                   toText(words.substr(refusal.placeAt)))
                        .ptr());
    throw nb::python_error();
  }
}

/// For tests that solve it another way: the bytes that the plan leaves, the price of a permute of each
/// tensor, and for each op every legal layout, as the order that it needs of each of its tensors.
nb::tuple planningProblem(nb::handle function, const Options &options) {
  Borrowed borrowed(function);
  Workspace work(borrowed.operation(), options, plannerHooks());
  std::optional<BlockGraph> block = work.read(work.blocks.at(0));
  if (!block)
    throw nb::value_error("the function cannot be planned");
  BlockPlan planned = work.plan(std::move(*block), /*prove=*/false);
  const Graph &graph = planned.block.graph;
  nb::list prices;
  for (const Tensor &tensor : graph.tensors)
    prices.append(tensor.source == Source::Activation ? tensor.bytes() : 0);
  nb::list nodes;
  for (const Node &node : graph.nodes) {
    std::optional<std::vector<Order>> layouts =
        isPinned(node) ? std::vector{node.inputLayout()} : allLayouts(graph, node, SIZE_MAX);
    if (!layouts)
      throw nb::value_error("an op has too many layouts to list");
    nb::list choices;
    for (const Order &layout : *layouts) {
      nb::list needs;
      for (const Port &port : node.ports)
        needs.append(nb::make_tuple(port.tensor, toTuple(portOrder(node, port, layout))));
      choices.append(needs);
    }
    nodes.append(choices);
  }
  return nb::make_tuple(planned.plan.traffic.bytes, prices, nodes);
}

nb::object literalBytes(nb::handle literal) {
  Borrowed borrowed(literal);
  std::optional<ir::Elements> elements = ir::Elements::read(borrowed.operation().attribute("value"));
  if (!elements)
    return nb::none();
  std::vector<char> bytes = elements->bytes();
  return nb::bytearray(bytes.data(), bytes.size());
}

std::vector<nb::object> opTable() {
  return mapped(torch::opTable(), [](const torch::Row &row) {
    return dict()("name"_a = row.name, "kind"_a = torch::kindName(row), "reason"_a = row.reason);
  });
}

} // namespace

NB_MODULE(_native, module) { // NOLINT
  defineOptions(module);
  nb::class_<Pass>(module, "Pass")
      .def_prop_ro("name", [](const Pass &pass) { return pass.info->argument; })
      .def(
          "add_to",
          [](const Pass &pass, nb::handle manager, const std::vector<std::string> &anchors) {
            ir::addPass(Borrowed(manager).passManager(), anchors, *pass.info, pass.body);
          },
          "pass_manager"_a, "anchors"_a);
  module.def("passes_named", passesNamed);
  module.def("check_options_apply", [](nb::handle operation, const Options &options) {
    checkOptionsApply(Borrowed(operation).operation(), options);
  });
  module.def("fold_permutes", foldAndReport);
  module.def("undone_on_error", [](nb::handle operation, const nb::callable &change) {
    Borrowed scope(operation);
    ir::Checkpoint checkpoint(torch::functionsIn(scope.operation()));
    return change();
  });
  module.attr("COPY_KINDS") = std::vector(kCopyNames.begin(), kCopyNames.end());
  module.attr("ASSUMED_SIZE") = kAssumedSize;
  module.def("planning_problem", planningProblem);
  module.def("literal_bytes", literalBytes);
  module.def("op_table", opTable);
  defineHosts(module);
}
