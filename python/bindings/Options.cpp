#include "Options.h"

#include "torch-layout/Target/Target.h"
#include "torch-layout/Torch/OpTable.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cmath>

namespace nb = nanobind;
using namespace nb::literals;

namespace torch_layout {

namespace {

using Names = std::vector<std::string>;
using MaybeDims = std::optional<std::vector<int>>;

Order toOrder(const std::vector<int> &dims) {
  if (dims.size() > Order::kCapacity ||
      !std::ranges::is_permutation(dims, range(0, static_cast<int>(dims.size()))))
    throw nb::value_error("an order must hold each dim from 0 up once, and at most 32");
  Order order;
  for (int dim : dims)
    order.push_back(dim);
  return order;
}

using OrdersByOp = std::map<std::string, std::pair<std::vector<MaybeDims>, std::vector<MaybeDims>>>;

void setOpOrders(Options &options, const OrdersByOp &ops) {
  auto toOrders = [](const std::vector<MaybeDims> &lists) {
    std::vector<Order> orders(lists.size());
    std::ranges::transform(lists, orders.begin(),
                           [](const MaybeDims &dims) { return dims ? toOrder(*dims) : Order(); });
    return orders;
  };
  // A back end that transposes for its ops is taken to cancel the transposes that meet.
  options.target.composesTransposes = options.target.composesTransposes || !ops.empty();
  for (const auto &[name, tensors] : ops) {
    const torch::Row *row = torch::findRow(name.starts_with("torch.") ? name : "torch." + name);
    if (row != nullptr && (row->isMovement() || row->kind == torch::Kind::Query))
      throw nb::value_error((name + " computes nothing, and cannot be given an order").c_str());
    for (const std::string &spelling : {name, "torch." + name})
      options.target.opOrders[spelling] = {toOrders(tensors.first), toOrders(tensors.second)};
  }
}

void setCosts(Options &options, const std::map<std::string, double> &costs) {
  for (const auto &[name, cost] : costs) {
    const auto *kind = std::ranges::find(kCopyNames, name);
    if (kind == kCopyNames.end())
      throw nb::value_error(("unknown kind of copy '" + name + "'").c_str());
    if (std::isnan(cost) || cost < 0)
      throw nb::value_error(("the cost of " + name + " must not be negative").c_str());
    options.target.costs.perByte.at(kind - kCopyNames.begin()) = cost;
  }
}

void setInnermostCost(Options &options, double factor) {
  if (!std::isfinite(factor) || factor < 1)
    throw nb::value_error("innermost_cost must be at least 1");
  options.target.costs.innermost = factor;
}

void setMatmulTile(Options &options, const std::vector<int64_t> &sizes) {
  if (sizes.size() != 2 || std::ranges::any_of(sizes, [](int64_t size) { return size < 1 || size > 1024; }))
    throw nb::value_error("matmul_tile must hold its rows and its columns, each from 1 to 1024");
  options.target.matmulTile = {sizes[0], sizes[1]};
}

template <std::vector<int> Target::*Field> void setDims(Options &options, const std::vector<int> &dims) {
  if (dims.empty() || std::ranges::any_of(dims, [](int dim) { return dim < -8 || dim >= 8; }))
    throw nb::value_error("a list of dims must hold at least one, each from -8 to 7");
  options.target.*Field = dims;
}

template <IoLayouts Options::*Field>
void setLayouts(Options &options, const std::map<int, MaybeDims> &layouts) {
  for (const auto &[index, dims] : layouts)
    (options.*Field)[index] = dims ? std::optional(toOrder(*dims)) : std::nullopt;
}

} // namespace

void defineOptions(nb::module_ &module) {
  nb::class_<Options>(module, "Options")
      .def(nb::new_([](const std::string &target, const std::string &absorb, const Names &pointwiseOps,
                       bool channelsLastIo, bool printPlan, const Names &legalOps) {
             return Options{Target::preset(target, absorb), pointwiseOps, channelsLastIo, printPlan,
                            legalOps};
           }),
           "target"_a, "absorb"_a, "pointwise_ops"_a, "channels_last_io"_a, "print_plan"_a = false,
           "legal_ops"_a = Names())
      .def_rw("int32_inputs", &Options::int32Inputs)
      .def_prop_rw(
          "max_rank", [](Options &self) { return self.target.maxRank; },
          [](Options &self, std::optional<int> rank) {
            if (rank && *rank < 1)
              throw nb::value_error("max_rank must be at least 1");
            self.target.maxRank = rank;
          },
          nb::for_setter("rank"_a.none()))
      .def_prop_rw(
          "min_matmul_multiplications", [](Options &self) { return self.target.minMatmulMultiplications; },
          [](Options &self, int64_t value) { self.target.minMatmulMultiplications = value; })
      .def_prop_rw(
          "min_pinned_norm_bytes", [](Options &self) { return self.target.minPinnedNormBytes; },
          [](Options &self, int64_t value) { self.target.minPinnedNormBytes = value; })
      .def_prop_rw("op_orders", nullptr, setOpOrders)
      .def_prop_rw("reduce_dims", nullptr, setDims<&Target::reduceDims>)
      .def_prop_rw("cat_dims", nullptr, setDims<&Target::catDims>)
      .def_prop_rw("slice_dims", nullptr, setDims<&Target::sliceDims>)
      .def_prop_rw("transpose_dtypes", nullptr,
                   [](Options &self, const Names &dtypes) { self.target.transposeDtypes = dtypes; })
      .def_prop_rw("matmul_gain", nullptr, [](Options &self, double gain) { self.target.matmulGain = gain; })
      .def_prop_rw("matmul_tile", nullptr, setMatmulTile)
      .def_prop_rw("min_layer_multiplications", nullptr,
                   [](Options &self, int64_t value) { self.target.minLayerMultiplications = value; })
      .def_prop_rw("max_window_bytes", nullptr,
                   [](Options &self, int64_t value) { self.target.maxWindowBytes = value; })
      .def_prop_rw("costs", nullptr, setCosts)
      .def_prop_rw("innermost_cost", nullptr, setInnermostCost)
      .def_prop_rw("input_layouts", nullptr, setLayouts<&Options::inputLayouts>)
      .def_prop_rw("output_layouts", nullptr, setLayouts<&Options::outputLayouts>);
}

} // namespace torch_layout
