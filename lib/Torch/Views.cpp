#include "torch-layout/Torch/Views.h"

#include "torch-layout/Torch/Indexing.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Reading.h"
#include "torch-layout/Torch/Routing.h"

#include <utility>

namespace torch_layout::torch {

namespace {

/// These bound the time: the ops along one way, and those along all the ways through cats.
constexpr size_t kMaxChain = 24;
constexpr int kMaxVisits = 1024;

enum class Step : uint8_t { None, InPlace, Reshapes, Reorders, Picks, Gathers, Joins };

bool isTraceable(Lookup &lookup, ir::Value value) {
  return lookup.isStaticTensor(value) && !lookup.tensorType(value)->quantized;
}

Step kindOfStep(Lookup &lookup, ir::Operation op) {
  const Row *row = op ? lookup.rowOf(op) : nullptr;
  if (row == nullptr || op.resultCount() == 0 || !isTraceable(lookup, op.result()) || lookup.isLegal(op))
    return Step::None;
  if (row->isMovement())
    return row->kind == Kind::Reshape ? Step::Reshapes : Step::Reorders;
  if (row->kind == Kind::Pointwise || row->kind == Kind::Channel || row->kind == Kind::Norm)
    return row->variant == Variant::Fill ? Step::None : Step::InPlace;
  if (row->copy == Copy::Gather && row->kind != Kind::Window)
    return Step::Gathers;
  if (row->kind != Kind::Along)
    return Step::None;
  if (isTensorList(row->operand(0)))
    return Step::Joins;
  if (row->variant == Variant::Range || row->results.front() == Arg::Slice)
    return Step::Picks;
  return row->axis == Freedom::Together ? Step::InPlace : Step::None;
}

/// The operand whose elements `tensor` holds, or the first of a cat's; null if there is none.
ir::Value previous(Lookup &lookup, const Constants &constants, ir::Value tensor) {
  ir::Operation op = tensor.definingOp();
  Step step = kindOfStep(lookup, op);
  if (step == Step::None || op.result() != tensor)
    return {};
  std::vector<ir::Value> operands = op.operands();
  if (step == Step::Joins)
    operands = lookup.listItems(op.operand(0)).value_or(std::vector<ir::Value>());
  if (step == Step::InPlace)
    std::erase_if(operands, [&](ir::Value operand) {
      return constants.contains(operand) || shapeOf(operand) != shapeOf(tensor);
    });
  return !operands.empty() && isTraceable(lookup, operands.front()) ? operands.front() : ir::Value{};
}

std::optional<StridedView> picked(Lookup &lookup, ir::Operation op, const StridedView &view) {
  Shape to = shapeOf(op.result());
  std::optional<SliceBounds> bounds = readOp(lookup, op).understood ? readSliceBounds(op) : std::nullopt;
  if (!bounds)
    return std::nullopt;
  int64_t count = to.size() == view.dims.size() ? to[bounds->dim] : 1;
  std::optional<StridedView> slice = view.sliced(bounds->dim, bounds->first, count, bounds->step);
  return slice ? slice->reshaped(to) : std::nullopt;
}

/// The view of the result of `op`, which is no cat, given that of its operand.
std::optional<StridedView> viewAfter(Lookup &lookup, ir::Operation op, const StridedView &view) {
  Step step = kindOfStep(lookup, op);
  if (step == Step::InPlace)
    return view;
  if (step == Step::Picks)
    return picked(lookup, op, view);
  if (step == Step::Gathers) {
    std::optional<IndexMap> map = readIndexMap(lookup, op);
    std::optional<StridedView> gathered = map ? view.indexed(*map) : std::nullopt;
    return gathered ? gathered->reshaped(shapeOf(op.result())) : std::nullopt;
  }
  if (readReshape(lookup, op))
    return view.reshaped(shapeOf(op.result()));
  if (std::optional<Order> permutation = readPermutation(lookup, op))
    return view.permuted(*permutation);
  std::optional<Shuffle> shuffle = readShuffle(lookup, op);
  std::optional<StridedView> split = shuffle ? view.reshaped(shuffle->split) : std::nullopt;
  if (!shuffle || !split)
    return std::nullopt;
  return split->permuted(shuffle->permutation).reshaped(shapeOf(op.result()));
}

class Tracer {
public:
  Tracer(Lookup &lookup, const Constants &constants, ir::Value source)
      : lookup(lookup), constants(constants), source(source) {}

  std::optional<Provenance> trace(ir::Value tensor, size_t depth = 0) {
    if (tensor == source)
      return Provenance{source, StridedView::of(shapeOf(source))};
    ir::Value operand = previous(lookup, constants, tensor);
    if (!operand || depth == kMaxChain || ++visits > kMaxVisits)
      return std::nullopt;
    ir::Operation op = tensor.definingOp();
    Step step = kindOfStep(lookup, op);
    if (step == Step::Joins)
      return traceParts(op, depth);
    std::optional<Provenance> origin = trace(operand, depth + 1);
    std::optional<StridedView> view = origin ? viewAfter(lookup, op, origin->view) : std::nullopt;
    if (!origin || !view)
      return std::nullopt;
    origin->view = std::move(*view);
    if (step == Step::InPlace)
      origin->between.push_back(op);
    return origin;
  }

private:
  std::optional<Provenance> traceParts(ir::Operation op, size_t depth) {
    Reading reading = readOp(lookup, op);
    Shape shape = shapeOf(op.result());
    std::optional<int> dim = axisOperand(op, 1, static_cast<int>(shape.size()));
    if (!reading.understood || !dim || shape[*dim] % std::ssize(reading.operands) != 0)
      return std::nullopt;
    shape[*dim] /= std::ssize(reading.operands);
    std::vector<StridedView> parts;
    for (ir::Value operand : reading.operands) {
      std::optional<Provenance> origin = trace(operand, depth + 1);
      // A stack adds its dimension, and a cat may promote types.
      std::optional<StridedView> part = origin ? origin->view.reshaped(shape) : std::nullopt;
      if (!origin || !part || !origin->between.empty() ||
          operand.type().tensorDtype() != op.result().type().tensorDtype())
        return std::nullopt;
      parts.push_back(std::move(*part));
    }
    std::optional<StridedView> view = StridedView::joined(parts, *dim);
    return view ? std::optional(Provenance{source, std::move(*view), {}, op}) : std::nullopt;
  }

  Lookup &lookup;
  const Constants &constants;
  ir::Value source;
  int visits = 0;
};

} // namespace

std::vector<Provenance> originsOf(Lookup &lookup, const Constants &constants, ir::Value tensor) {
  std::vector<Provenance> origins;
  bool moved = false;
  ir::Value value = tensor;
  for (size_t depth = 0; depth < kMaxChain; ++depth) {
    Step step = kindOfStep(lookup, value.definingOp());
    value = previous(lookup, constants, value);
    if (!value)
      break;
    moved = moved || step > Step::Reshapes;
    if (!moved || step == Step::InPlace)
      continue;
    if (std::optional<Provenance> origin = Tracer(lookup, constants, value).trace(tensor))
      origins.push_back(std::move(*origin));
  }
  std::ranges::reverse(origins);
  return origins;
}

std::vector<Provenance> laterViewsOf(Lookup &lookup, ir::Value tensor) {
  std::vector<Provenance> views;
  Provenance latest{tensor, StridedView::of(shapeOf(tensor))};
  for (size_t depth = 0; depth < kMaxChain; ++depth) {
    ir::Operation next;
    Step best = Step::None;
    for (ir::Use use : tensor.uses()) {
      Step step = kindOfStep(lookup, use.owner);
      bool follows =
          step == Step::InPlace ? shapeOf(use.owner.result()) == shapeOf(tensor) : use.operand == 0;
      if (step > best && step <= Step::Reorders && follows) {
        best = step;
        next = use.owner;
      }
    }
    std::optional<StridedView> view = next ? viewAfter(lookup, next, latest.view) : std::nullopt;
    if (!view)
      break;
    tensor = next.result();
    latest.view = std::move(*view);
    if (best == Step::InPlace)
      latest.between.push_back(next);
    else
      views.push_back(latest);
  }
  std::ranges::reverse(views);
  return views;
}

ir::Value rearrange(Builder &builder, ir::Value tensor, const Shape &sizes, const Order &permutation,
                    const Shape &shape) {
  return builder.view(builder.permute(builder.view(tensor, sizes), permutation), shape);
}

ir::Value reorder(Lookup &lookup, Builder &builder, ir::Value weight, const Shape &shape, int dim,
                  const std::vector<int> &picks) {
  if (std::ranges::is_sorted(picks))
    return builder.view(weight, shape);
  if (literalBehind(lookup, weight) != nullptr)
    return builder.reorderedLiteral(producerBeforeReshapes(lookup, weight), shape, strideOf(shape, dim),
                                    picks);
  weight = builder.view(weight, shape);
  if (std::ranges::is_sorted(picks, std::greater()))
    return builder.flip(weight, {dim});
  return builder.cat(mapped(picks, [&](int pick) { return builder.slice(weight, dim, pick, pick + 1); }),
                     dim);
}

bool mayRearrange(Lookup &lookup, ir::Value tensor, size_t rank) {
  return std::cmp_less_equal(rank, literalBehind(lookup, tensor) != nullptr
                                       ? Order::kCapacity
                                       : lookup.target().chip.maxPlannedRank);
}

std::optional<Shape> readEvenZeroPadding(Lookup &lookup, ir::Operation op) {
  if (!lookup.is(op, Kind::Pad) || !readOp(lookup, op).understood)
    return std::nullopt;
  std::optional<Shape> pads = lookup.constantInts(op.operand(1));
  Shape shape = shapeOf(op.operand(0));
  if (!pads || pads->size() > 2 * shape.size() || !isStatic(shape) || !fillsWithZeros(op))
    return std::nullopt;
  Shape zeros(shape.size());
  for (size_t index = 0; index + 1 < pads->size(); index += 2) {
    size_t dim = shape.size() - 1 - (index / 2);
    zeros[dim] = (*pads)[index];
    if (zeros[dim] != (*pads)[index + 1] || zeros[dim] < 0 || zeros[dim] >= kMaxSize)
      return std::nullopt;
    shape[dim] += 2 * zeros[dim];
  }
  return shape == shapeOf(op.result()) ? std::optional(zeros) : std::nullopt;
}

} // namespace torch_layout::torch
