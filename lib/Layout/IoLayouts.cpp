// Gives the arguments and results of a public function their layouts. For "auto", it plans with free ends.
// When: The user asks for `input_layouts`, `output_layouts` or `channels_last_io`, once for each function.
#include "torch-layout/Layout/Ends.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/State.h"

namespace torch_layout {

namespace {

/// Marks a function whose signature has been changed, so that a second run leaves it.
constexpr std::string_view kMarker = "torch_layout.channels_last_io";

std::vector<ir::Value> ownArguments(ir::Operation function) {
  return torch::withoutState(function, function.blocks().front().arguments());
}

std::vector<ir::Value> ownResults(ir::Operation function) {
  return torch::withoutState(function, torch::resultsOf(function));
}

/// -1 for anything but a dense value tensor of known rank.
int rankOf(ir::Value value) {
  int rank = torch::rankOf(value);
  return value.type().isDense() && rank <= Order::kCapacity ? rank : -1;
}

bool shouldChange(ir::Operation function, const Options &options) {
  return (options.channelsLastIo || !options.inputLayouts.empty() || !options.outputLayouts.empty()) &&
         torch::isPublic(function) && !function.attribute(kMarker);
}

IoLayouts layoutsFor(const std::vector<ir::Value> &values, IoLayouts given, const Options &options) {
  for (int index = 0; options.channelsLastIo && index < std::ssize(values); ++index)
    if (rankOf(values[index]) == 4)
      given.try_emplace(index, channelsLast(4));
  return given;
}

void checkLayouts(const std::string &what, const std::vector<ir::Value> &values, const IoLayouts &layouts,
                  ir::Operation function) {
  for (const auto &[index, layout] : layouts) {
    std::string name = what + " " + std::to_string(index) + " of @" + torch::nameOf(function);
    if (index < 0 || index >= std::ssize(values))
      throw std::invalid_argument("a layout is given for " + name + ", which has " +
                                  std::to_string(values.size()));
    if (layout && layout->size() != rankOf(values[index]))
      throw std::invalid_argument("a layout of " + std::to_string(layout->size()) + " dims is given for " +
                                  name + ", which is " + values[index].type().str());
  }
}

void applyLayouts(Workspace &work, const Orders &inputs, const Orders &outputs) {
  changeSignature(work, inputs, outputs);
  if (work.report == nullptr)
    return;
  work.report->inputLayouts.insert(inputs.begin(), inputs.end());
  work.report->outputLayouts.insert(outputs.begin(), outputs.end());
}

/// Those of `layouts` that are given, and those that are left to us, each as it is today.
std::pair<Orders, Orders> givenAndOpen(const std::vector<ir::Value> &values, const IoLayouts &layouts,
                                       const Options &options) {
  Orders given;
  Orders open;
  for (const auto &[index, layout] : layoutsFor(values, layouts, options))
    if (layout)
      given.emplace(index, *layout);
    else if (rankOf(values[index]) >= 0)
      open.emplace(index, Order::identity(rankOf(values[index])));
  return {given, open};
}

} // namespace

void checkSignaturesMayChange(ir::Operation scope, const Options &options) {
  std::unordered_set<std::string_view> changing;
  for (ir::Operation function : torch::functionsIn(scope)) {
    if (!shouldChange(function, options))
      continue;
    changing.insert(function.attribute("sym_name").asString());
    checkLayouts("argument", ownArguments(function), options.inputLayouts, function);
    checkLayouts("result", ownResults(function), options.outputLayouts, function);
  }
  for (ir::Operation op : changing.empty() ? std::vector<ir::Operation>() : scope.descendants()) {
    std::string_view callee = torch::calleeOf(op);
    if (changing.contains(callee) &&
        (torch::takesAddress(op) || !layoutsFor(op.operands(), options.inputLayouts, options).empty() ||
         !layoutsFor(op.results(), options.outputLayouts, options).empty()))
      throw std::invalid_argument((options.channelsLastIo ? "channels_last_io" : "a layout") +
                                  std::string(" would change the signature of @") + std::string(callee) +
                                  ", which is called at " + op.location().str() + "; make it private");
  }
}

bool applyIoLayouts(Workspace &work) {
  ir::Operation function = work.function;
  const Options &options = work.lookup.options();
  if (!shouldChange(function, options))
    return false;
  auto [givenInputs, inputs] = givenAndOpen(ownArguments(function), options.inputLayouts, options);
  auto [givenOutputs, outputs] = givenAndOpen(ownResults(function), options.outputLayouts, options);
  applyLayouts(work, givenInputs, givenOutputs);
  if (!inputs.empty() || !outputs.empty()) {
    chooseLayouts(work, inputs, outputs);
    applyLayouts(work, inputs, outputs);
  }
  function.setAttribute(kMarker, ir::Attribute::unit(function.context()));
  return true;
}

} // namespace torch_layout
