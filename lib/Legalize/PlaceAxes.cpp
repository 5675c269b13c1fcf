// Moves a reduction, cat, slice or sort to a dim that the target has, between permutes that may then cancel.
// When: The chip has `reduce_dims`, `cat_dims` or `slice_dims`, or a sort on TOSA is not along the last dim.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/MLIR/Pass.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout {

namespace {

/// The loop of each new dimension. The first axis stands for all of them, and -1 for a dimension of size 1.
std::vector<int> loopsAround(const torch::Reading &reading) {
  std::vector<int> loops;
  for (int loop = 0; loop < std::ssize(reading.rule.loops); ++loop)
    if (!reading.rule.loops[loop].isAxis)
      loops.push_back(loop);
  for (;; loops.insert(loops.begin(), -1)) {
    int rank = static_cast<int>(loops.size()) + 1;
    std::optional<int> best;
    for (int dim = 0; dim < rank; ++dim)
      if (reading.rule.allowsAxisAt(dim, rank) &&
          (!best || std::abs(dim - reading.axes.front()) < std::abs(*best - reading.axes.front())))
        best = dim;
    if (best) {
      loops.insert(loops.begin() + *best, reading.axes.front());
      return loops;
    }
  }
}

/// The way from one of the op's tensors to its new shape: a permute, and then a view.
struct Detour {
  Order permutation;
  Shape shape;
};

Detour detourOf(const torch::Reading &reading, const PortRule &port, const Shape &old,
                const std::vector<int> &loops) {
  Detour detour;
  for (int loop : loops) {
    int64_t size = 1;
    bool exists = loop < 0;
    for (int part : loop == reading.axes.front() ? reading.axes : std::vector<int>(loop < 0 ? 0 : 1, loop)) {
      auto axis = std::ranges::find(port.axes, part, &Axis::loop);
      if (axis == port.axes.end() && port.missing != Missing::Unit)
        continue;
      detour.permutation.push_back(axis == port.axes.end() ? part : axis->dim);
      size = product({size, old[detour.permutation.back()]});
      exists = true;
    }
    if (exists)
      detour.shape.push_back(size);
  }
  return detour;
}

/// Returns false if that would take a view of dynamic sizes.
bool moveAxes(torch::Builder &builder, ir::Operation op, const torch::Reading &reading) {
  Form form{.loops = loopsAround(reading)};
  auto isStaticTensor = [](ir::Value tensor) { return isStatic(torch::shapeOf(tensor)); };
  if ((reading.axes.size() > 1 || form.loops.size() != reading.rule.loops.size()) &&
      !(std::ranges::all_of(reading.operands, isStaticTensor) &&
        std::ranges::all_of(reading.results, isStaticTensor)))
    return false;
  builder.moveBefore(op);
  torch::Rebuild request{op, reading, form, reading.operands, {}};
  for (size_t port = 0; port < reading.operands.size(); ++port) {
    ir::Value &operand = request.operands[port];
    Detour detour = detourOf(reading, reading.rule.operands[port], torch::shapeOf(operand), form.loops);
    operand = builder.view(builder.permute(operand, detour.permutation), detour.shape);
  }
  std::vector<Detour> detours;
  for (size_t port = 0; port < reading.results.size(); ++port) {
    detours.push_back(
        detourOf(reading, reading.rule.results[port], torch::shapeOf(reading.results[port]), form.loops));
    request.resultShapes.push_back(detours.back().shape);
  }
  std::vector<ir::Value> results = torch::rebuild(builder, request);
  for (size_t port = 0; port < results.size(); ++port) {
    ir::Value old = reading.results[port];
    const Order &permutation = detours[port].permutation;
    if (!old.uses().empty())
      old.replaceAllUsesWith(builder.permute(
          builder.view(results[port], permutation.apply(torch::shapeOf(old))), permutation.inverse()));
  }
  return true;
}

/// A reduction of everything names no dimension. A view gives it one, which the target has.
bool flattenOperand(torch::Builder &builder, ir::Operation op, const torch::Reading &reading) {
  const Rule &rule = reading.rule;
  if (rule.axisDims.empty() || reading.row->kind != torch::Kind::Reduce || !reading.axes.empty() ||
      !torch::shapeOf(reading.results.front()).empty())
    return false;
  Shape shape = torch::shapeOf(reading.operands.front());
  int rank = static_cast<int>(shape.size());
  auto isAllowed = [&](int dim) { return shape[dim] == 1 || rule.allowsAxisAt(dim, rank); };
  if (!isStatic(shape) || std::ranges::all_of(range(0, rank), isAllowed))
    return false;
  int dim = rule.axisDims.front();
  Shape flat(dim < 0 ? -dim : dim + 1, 1);
  (dim < 0 ? flat.front() : flat.back()) = product(shape);
  builder.moveBefore(op);
  op.setOperand(0, builder.view(reading.operands.front(), flat));
  return true;
}

} // namespace

bool placeAxes(Workspace &work) {
  if (work.target.chip.reduceDims.empty() && work.target.chip.catDims.empty() &&
      work.target.chip.sliceDims.empty() && work.target.lowering.sortDims.empty())
    return false;
  bool viewed = false;
  std::vector<ir::Operation> replaced;
  torch::Builder builder(work.lookup, {work.function});
  for (ir::Operation op : work.ops()) {
    torch::Reading reading = torch::readOp(work.lookup, op);
    viewed = flattenOperand(builder, op, reading) || viewed;
    const Rule &rule = reading.rule;
    auto isAllowed = [&](int axis) { return rule.allowsAxisAt(axis, static_cast<int>(rule.loops.size())); };
    if (std::ranges::all_of(reading.axes, isAllowed) || work.constants().contains(reading.results.front()))
      continue;
    if (!moveAxes(builder, op, reading))
      throw ir::Refusal(std::string(torch::displayName(op)), op,
                        " works along a dim that the target lacks, and its sizes are dynamic");
    replaced.push_back(reading.results.front().definingOp());
  }
  work.lookup.eraseDead(replaced);
  return work.noteChange(viewed || !replaced.empty());
}

} // namespace torch_layout
