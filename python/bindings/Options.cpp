#include "Bindings.h"

#include "torch-layout/Passes/Passes.h"
#include "torch-layout/Torch/OpTable.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace nb::literals;

namespace torch_layout {

namespace {

using Names = std::vector<std::string>;
using Lists = std::vector<std::vector<int>>;

Order toOrder(const std::vector<int> &dims) {
  std::optional<Order> order = Order::fromAxes({dims.begin(), dims.end()});
  if (!order || !std::ranges::equal(*order, dims))
    throw nb::value_error("an order must hold each dim from 0 up once, and at most 32");
  return *order;
}

void setOpOrders(Options &options, const std::map<std::string, std::pair<Lists, Lists>> &ops) {
  // A back end that transposes for its ops is taken to cancel the transposes that meet.
  options.target.lowering.composesTransposes = options.target.lowering.composesTransposes || !ops.empty();
  for (const auto &[name, tensors] : ops) {
    const torch::Row *row = torch::findRow(name.starts_with("torch.") ? name : "torch." + name);
    if (row != nullptr && (row->isMovement() || row->kind == torch::Kind::Query))
      throw nb::value_error((name + " computes nothing, and cannot be given an order").c_str());
    for (const std::string &key : {name, "torch." + name})
      options.target.chip.opOrders[key] = {mapped(tensors.first, toOrder), mapped(tensors.second, toOrder)};
  }
}

void setCosts(Options &options, const std::map<std::string, double> &costs) {
  for (const auto &[name, cost] : costs) {
    const auto *kind = std::ranges::find(kCopyNames, name);
    if (kind == kCopyNames.end())
      throw nb::value_error(("unknown kind of copy '" + name + "'").c_str());
    options.target.profile.costs.perByte.at(kind - kCopyNames.begin()) = cost;
  }
}

template <IoLayouts Options::*Field>
void setLayouts(Options &options, const std::map<int, std::optional<std::vector<int>>> &layouts) {
  for (const auto &[index, dims] : layouts)
    (options.*Field)[index] = dims ? std::optional(toOrder(*dims)) : std::nullopt;
}

/// Python has checked the value.
template <typename Part, typename Value> auto setter(Part Target::*part, Value Part::*field) {
  return [=](Options &options, const Value &value) { options.target.*part.*field = value; };
}

} // namespace

void defineOptions(nb::module_ &module) {
  auto chip = &Target::chip;
  auto profile = &Target::profile;
  nb::class_<Options>(module, "Options")
      .def(nb::new_([](const std::string &target, const std::string &absorb, const Names &pointwiseOps,
                       bool channelsLastIo, bool printPlan, const Names &legalOps, bool toPyTorch) {
             return Options{Target::preset(target, absorb, toPyTorch), pointwiseOps, channelsLastIo,
                            printPlan, legalOps};
           }),
           "target"_a, "absorb"_a, "pointwise_ops"_a, "channels_last_io"_a, "print_plan"_a = false,
           "legal_ops"_a = Names(), "to_pytorch"_a = false)
      .def_rw("explains", &Options::explains)
      .def_rw("fold_permutes", &Options::foldsPermutes)
      .def_rw("int32_inputs", &Options::int32Inputs)
      .def_prop_rw("max_rank", nullptr, setter(chip, &Chip::maxRank))
      .def_prop_rw("ops", nullptr, setOpOrders)
      .def_prop_rw("reduce_dims", nullptr, setter(chip, &Chip::reduceDims))
      .def_prop_rw("cat_dims", nullptr, setter(chip, &Chip::catDims))
      .def_prop_rw("slice_dims", nullptr, setter(chip, &Chip::sliceDims))
      .def_prop_rw("transpose_dtypes", nullptr, setter(chip, &Chip::transposeDtypes))
      .def_prop_rw("max_kernel", nullptr, setter(chip, &Chip::maxKernel))
      .def_prop_rw("max_stride", nullptr, setter(chip, &Chip::maxStride))
      .def_prop_rw("max_transposed_stride", nullptr, setter(chip, &Chip::maxTransposedStride))
      .def_prop_rw("max_resize", nullptr, setter(chip, &Chip::maxResize))
      .def_prop_rw("axis_operands", nullptr, setter(chip, &Chip::axisOperands))
      .def_prop_rw("max_transpose_rank", nullptr, setter(chip, &Chip::maxTransposeRank))
      .def_prop_rw("moves_permutes", nullptr, setter(&Target::lowering, &Lowering::movesPermutes))
      .def_prop_rw("costs", nullptr, setCosts)
      .def_prop_rw("innermost_cost", nullptr,
                   [](Options &self, double factor) { self.target.profile.costs.innermost = factor; })
      .def_prop_rw("matmul_gain", nullptr, setter(profile, &Profile::matmulGain))
      .def_prop_rw("lanes", nullptr, setter(profile, &Profile::lanes))
      .def_prop_rw("moves_channels_last", nullptr, setter(&Target::lowering, &Lowering::movesChannelsLast))
      .def_prop_rw("min_matmul_multiplications", nullptr, setter(profile, &Profile::minMatmulMultiplications))
      .def_prop_rw("min_channels_last_work", nullptr, setter(profile, &Profile::minChannelsLastWork))
      .def_prop_rw("min_pinned_norm_bytes", nullptr, setter(profile, &Profile::minPinnedNormBytes))
      .def_prop_rw("disable", nullptr, disableRewrites)
      .def_prop_rw("rewrites_off", nullptr,
                   [](Options &self, const Names &names) {
                     self.target.profile.rewritesOff.insert(names.begin(), names.end());
                   })
      .def_prop_rw("input_layouts", nullptr, setLayouts<&Options::inputLayouts>)
      .def_prop_rw("output_layouts", nullptr, setLayouts<&Options::outputLayouts>);
}

} // namespace torch_layout
