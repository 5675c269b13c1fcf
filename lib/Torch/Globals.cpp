#include "torch-layout/Torch/Globals.h"

#include "torch-layout/MLIR/Elements.h"
#include "torch-layout/Torch/Ops.h"

#include <unordered_set>
#include <utility>

namespace torch_layout::torch {

namespace {

constexpr std::string_view kToTorch = "torch_c.from_builtin_tensor";
constexpr std::string_view kLoad = "util.global.load";

bool isImmutableGlobal(ir::Operation op) { return op.name() == "util.global" && !op.attribute("is_mutable"); }

/// A policy is how the user asks to keep a global as it is.
bool holdsFreeValue(ir::Operation global) {
  return !global.attribute("inlining_policy") && !global.attribute("noinline") &&
         ir::Elements::read(global.attribute("initial_value"));
}

ir::Operation builtinSourceOf(ir::Operation op) {
  return op.name() == kToTorch ? op.operand(0).definingOp() : ir::Operation{};
}

} // namespace

ir::Operation Globals::immutableGlobalReadBy(ir::Operation op) {
  ir::Operation load = builtinSourceOf(op);
  if (!isOneOf(load, {kLoad}))
    return {};
  ir::Operation unlisted = std::exchange(module, {});
  for (ir::Operation child : opsIn(unlisted ? unlisted.blocks() : std::vector<ir::Block>())) {
    hasInitializer = hasInitializer || child.name() == "util.initializer";
    if (isImmutableGlobal(child))
      immutable.emplace(child.attribute("sym_name").asString(), child);
  }
  auto found = immutable.find(load.attribute("global").asString());
  return found != immutable.end() ? found->second : ir::Operation{};
}

bool Globals::isWeight(ir::Operation op) {
  ir::Operation source = builtinSourceOf(op);
  return isOneOf(source, {"arith.constant", "flow.tensor.constant"}) || immutableGlobalReadBy(op);
}

ir::Attribute Globals::literalFor(ir::Operation op) {
  ir::Operation global = immutableGlobalReadBy(op);
  // An initializer may overwrite the value. A literal's integers have a sign, and a global's have none.
  if (!global || hasInitializer || !holdsFreeValue(global))
    return {};
  ir::Type dtype = op.result().type().tensorDtype();
  return dtype && dtype.isFloat() && isStatic(shapeOf(op.result())) ? global.attribute("initial_value")
                                                                    : ir::Attribute{};
}

void eraseUnusedGlobals(ir::Operation scope) {
  std::vector<ir::Operation> globals = opsIn(scope.blocks());
  std::erase_if(globals, std::not_fn(isImmutableGlobal));
  if (globals.empty())
    return;
  std::unordered_set<std::string_view> named;
  for (ir::Operation op : scope.descendants())
    named.insert(op.attribute("global").asString());
  for (ir::Operation global : globals)
    if (global.attribute("sym_visibility").asString() == "private" &&
        !named.contains(global.attribute("sym_name").asString()) && holdsFreeValue(global))
      global.erase();
}

} // namespace torch_layout::torch
