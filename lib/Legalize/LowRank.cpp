// Merging adjacent dimensions is free, and enough for most ops. Where it is not, a permute, a broadcast, a
// pad, a flip or a reduction takes several steps, and the operands of other ops are broadcast first.
#include "torch-layout/Legalize/Legalize.h"

#include "torch-layout/Core/Runs.h"
#include "torch-layout/Torch/Casts.h"
#include "torch-layout/Torch/Evaluate.h"
#include "torch-layout/Torch/LoweredRank.h"
#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Rebuild.h"

#include <utility>

namespace torch_layout {

namespace {

using torch::Arg;
using torch::Kind;
using torch::shapeOf;
using Values = std::vector<ir::Value>;

/// Any one dimension can be worked on at this rank: between all before it and all after it.
constexpr int kRankOfOneStep = 3;

/// The shape that all of `shapes` broadcast to.
std::optional<Shape> commonShape(const std::vector<Shape> &shapes) {
  std::optional<Shape> common = Shape();
  for (const Shape &shape : shapes)
    common = common ? torch::broadcastShapes(*common, shape) : common;
  return common;
}

/// A tensor of rank 0 would promote types in another way.
Dims runsOrOne(const std::vector<Shape> &shapes, const std::vector<int> &apart = {}) {
  Dims runs = findRuns(shapes, apart);
  return runs.empty() ? Dims{{0}} : runs;
}

bool hasLoopForEachDim(const torch::Row &row) {
  using enum Kind;
  constexpr std::array kKinds{Pointwise, Reduce, Along, Gather, Pad, Broadcast, Repeat, Channel, Norm};
  return std::ranges::count(kKinds, row.kind) > 0;
}

/// The position of (`outer`, `inner`) once their dimensions are merged. Both have one shape. As in an index,
/// a negative one counts from the end, and so may the result.
ir::Value joinPositions(torch::Builder &builder, ir::Value outer, ir::Value inner, int64_t innerSize) {
  ir::Type wide = builder.namedType("si64");
  inner = torch::castTo(builder, inner, wide);
  ir::Value size = builder.integer(innerSize);
  ir::Value negative = builder.op("aten.lt.Scalar", {inner, builder.integer(0)},
                                  builder.tensorType(shapeOf(inner), builder.namedType("i1")));
  ir::Value rows = builder.add(torch::castTo(builder, outer, wide), torch::castTo(builder, negative, wide));
  return builder.add(builder.op("aten.mul.Scalar", {rows, size}, inner.type()), inner);
}

/// An op with a rule, in which each tensor has a size for every loop.
struct Nest {
  ir::Operation op;
  torch::Reading reading;
  /// Operands, then results.
  std::vector<PortRule> ports;
  std::vector<Shape> sizes;

  Nest(ir::Operation op, torch::Reading read)
      : op(op), reading(std::move(read)), ports(reading.rule.operands) {
    std::ranges::copy(reading.rule.results, std::back_inserter(ports));
    size_t count = reading.operands.size();
    for (size_t port = 0; port < ports.size(); ++port) {
      Shape shape = shapeOf(port < count ? reading.operands[port] : reading.results[port - count]);
      Shape &loops = sizes.emplace_back(reading.rule.loops.size(), 1);
      for (Axis axis : ports[port].axes)
        loops[axis.loop] = shape[axis.dim];
    }
  }

  Dims runs() const {
    const torch::Row &row = *reading.row;
    std::vector<Shape> shapes = sizes;
    std::vector<int> apart = reading.axes;
    if (row.kind == Kind::Channel)
      apart.push_back(0);
    if (row.axis == Freedom::Free || row.kind == Kind::Norm) {
      // The axes merge with each other only, and one of them has to remain.
      Shape &kept = shapes.emplace_back(sizes.front());
      for (int axis : reading.axes)
        kept[axis] = 1;
      apart.resize(kept == sizes.front() ? std::min<size_t>(apart.size(), 1) : 0);
    }
    return runsOrOne(shapes, apart);
  }

  Shape shapeAt(size_t port, Dims runs) const {
    if (ports[port].missing == Missing::Dropped)
      std::erase_if(runs, [&](const Order &run) { return !ports[port].runsOver(run[0]); });
    return mergedShape(sizes[port], runs);
  }

  /// Whether working on some axes, and then on the others, gives the same.
  bool isSeparable() const {
    const torch::Row &row = *reading.row;
    if (row.kind == Kind::Reduce)
      return row.axis == Freedom::Free &&
             row.operands == std::vector{Arg::Tensor, Arg::DimList, Arg::KeepDim};
    return row.kind == Kind::Pad ||
           (row.kind == Kind::Along && row.operands == std::vector{Arg::Tensor, Arg::DimList});
  }
};

/// Its methods return tensors within the rank, in whatever shape they come out.
class Lowerer {
public:
  Lowerer(torch::Lookup &lookup, torch::Builder &builder, int maxRank)
      : lookup(lookup), builder(builder), maxRank(maxRank) {}

  ir::Value view(ir::Value tensor, const Shape &shape) {
    while ((shapeOf(tensor) != shape || std::ssize(shape) > maxRank) &&
           torch::readReshape(lookup, tensor.definingOp()))
      tensor = tensor.definingOp().operand(0);
    return builder.view(tensor, shape);
  }

  Values lower(ir::Operation op, const torch::Reading &reading) {
    if (std::optional<Order> permutation = torch::readPermutation(lookup, op))
      return permute(op.operand(0), shapeOf(op.operand(0)), *permutation);
    if (std::optional<torch::Shuffle> shuffle = torch::readShuffle(lookup, op))
      return permute(op.operand(0), shuffle->split, shuffle->permutation);
    if (lookup.is(op, torch::Variant::Embedding))
      return embedding(op);
    if (reading.understood && reading.row->kind == Kind::Index)
      return index(op, *reading.row);
    if (lookup.is(op, Kind::Matmul))
      return matmul(op, *reading.row);
    if (lookup.is(op, torch::Variant::Unfold) || lookup.is(op, torch::Variant::Diagonal))
      return windows(op, *reading.row);
    if (torch::masksMatrices(op))
      return matrices(op);
    if (!reading.understood || !hasLoopForEachDim(*reading.row))
      return {};
    if (reading.rule.behaviour == Behaviour::Broadcast && !reading.operands.empty())
      return broadcast(reading);
    Nest nest(op, reading);
    if (fits(nest))
      return merged(nest, reading.operands);
    if (maxRank < kRankOfOneStep)
      return {};
    if (reading.rule.behaviour == Behaviour::Pointwise)
      return pointwise(nest);
    return nest.isSeparable() ? inSteps(nest) : Values();
  }

private:
  bool fits(const Nest &nest) {
    return std::ssize(nest.runs()) + torch::addedRank(lookup, nest.op) <= maxRank;
  }

  Values permute(ir::Value tensor, const Shape &shape, const Order &permutation) {
    std::optional<std::vector<PermuteStep>> steps = splitPermute(shape, permutation, maxRank);
    if (!steps)
      return {};
    for (const PermuteStep &step : *steps)
      tensor = builder.permute(view(tensor, step.shape), step.permutation);
    return {tensor};
  }

  /// Both shapes have one rank.
  ir::Value expand(ir::Value tensor, Shape from, const Shape &to) {
    while (from != to) {
      Shape next = from;
      for (size_t dim = 0; dim < to.size(); ++dim) {
        int64_t before = std::exchange(next[dim], to[dim]);
        if (std::ssize(findRuns({from, next})) > maxRank)
          next[dim] = before;
      }
      if (std::ssize(findRuns({from, to})) <= maxRank)
        next = to;
      require(next != from, "one dimension can be broadcast");
      Dims runs = findRuns({from, next});
      tensor = builder.broadcast(view(tensor, mergedShape(from, runs)), mergedShape(next, runs));
      from = next;
    }
    return tensor;
  }

  Values broadcast(const torch::Reading &reading) {
    Shape from;
    Shape to;
    for (int loop = 0; loop < std::ssize(reading.rule.loops); ++loop) {
      to.push_back(reading.rule.loops[loop].size);
      from.push_back(reading.rule.operands.front().runsOver(loop) ? to.back() : 1);
    }
    ir::Value tensor = reading.operands.front();
    ir::Value result = reading.results.front();
    if (product(from) != product(shapeOf(tensor)) || product(to) != product(shapeOf(result)) ||
        tensor.type().tensorDtype() != result.type().tensorDtype() ||
        (maxRank < kRankOfOneStep && std::ssize(findRuns({from, to})) > maxRank))
      return {};
    return {expand(tensor, from, to)};
  }

  Values merged(const Nest &nest, Values operands) {
    Dims runs = nest.runs();
    Form form{.loops = mapped(runs, [](const Order &run) { return run[0]; })};
    std::vector<Shape> results;
    for (size_t port = 0; port < nest.ports.size(); ++port) {
      if (port >= operands.size())
        results.push_back(nest.shapeAt(port, runs));
      else if (nest.ports[port].missing != Missing::OwnLayout)
        operands[port] = view(operands[port], nest.shapeAt(port, runs));
    }
    return torch::rebuild(builder, {nest.op, nest.reading, form, std::move(operands), std::move(results)});
  }

  Values pointwise(Nest nest) {
    if (commonShape(nest.sizes) != nest.sizes.back())
      return {};
    std::vector<Shape> wider = broadcastToFewerRuns(nest.sizes, Shape(nest.sizes.size(), 1), maxRank);
    Values operands = nest.reading.operands;
    for (size_t port = 0; port < operands.size(); ++port)
      operands[port] = expand(operands[port], nest.sizes[port], wider[port]);
    nest.sizes = std::move(wider);
    return merged(nest, std::move(operands));
  }

  /// Each step takes as many of the remaining axes as fit.
  Values inSteps(const Nest &whole) {
    std::vector<int> left = whole.reading.axes;
    Nest step = whole;
    step.sizes.back() = step.sizes.front();
    for (int axis : left)
      step.sizes.back()[axis] = whole.sizes.back()[axis];
    if (step.sizes.back() != whole.sizes.back())
      return {};
    step.sizes.back() = step.sizes.front();
    Values tensor = whole.reading.operands;
    while (!left.empty()) {
      step.reading.axes.clear();
      step.sizes.front() = step.sizes.back();
      for (int axis : std::exchange(left, {})) {
        Nest trial = step;
        trial.reading.axes.push_back(axis);
        trial.sizes.back()[axis] = whole.sizes.back()[axis];
        if (fits(trial))
          step = std::move(trial);
        else
          left.push_back(axis);
      }
      require(!step.reading.axes.empty(), "one axis fits");
      // A reduction that drops its axes keeps those that are yet to come.
      std::vector<Axis> &kept = step.ports.back().axes;
      kept.clear();
      for (int loop : range(0, static_cast<int>(step.sizes.back().size())))
        if (std::ranges::count(step.reading.axes, loop) == 0)
          kept.push_back({0, loop});
      tensor = merged(step, tensor);
    }
    return tensor;
  }

  /// `op` again, with some operands changed.
  Values cloned(ir::Operation op, const std::vector<std::pair<int, ir::Value>> &operands,
                const Shape &shape) {
    return {builder.again(op, operands, builder.reshaped(op.result(), shape))};
  }

  Values matrices(ir::Operation op) {
    Shape shape = shapeOf(op.operand(0));
    if (shape != shapeOf(op.result()) || maxRank < kRankOfOneStep || shape.size() < 2)
      return {};
    Shape stacked{product({shape.begin(), shape.end() - 2}), shape[shape.size() - 2], shape.back()};
    return cloned(op, {{0, view(op.operand(0), stacked)}}, stacked);
  }

  /// An unfold shrinks the dimension that it names, and a diagonal drops its two. Both add a last one.
  Values windows(ir::Operation op, const torch::Row &row) {
    Shape source = shapeOf(op.operand(0));
    Shape result = shapeOf(op.result());
    int first = row.indexOf(Arg::Dim);
    bool drops = row.operand(first + 1) == Arg::Dim;
    std::vector<int> axes;
    for (int operand : range(first, first + (drops ? 2 : 1)))
      axes.push_back(torch::axisOperand(op, operand, static_cast<int>(source.size())).value_or(-1));
    if (std::ranges::count(axes, -1) > 0 || (drops && axes[0] == axes[1]) || result.empty() ||
        std::ssize(result) != std::ssize(source) + (drops ? -1 : 1))
      return {};
    Dims runs = findRuns({source}, axes);
    Shape merged = mergedShape(source, runs);
    auto placeOf = [&](int axis) { return std::ranges::find(runs, Order{axis}) - runs.begin(); };
    Shape picked = merged;
    picked.push_back(result.back());
    if (drops) {
      picked.erase(picked.begin() + placeOf(std::ranges::max(axes)));
      picked.erase(picked.begin() + placeOf(std::ranges::min(axes)));
    } else {
      picked[placeOf(axes[0])] = result[axes[0]];
    }
    if (std::max(std::ssize(merged), std::ssize(picked)) > maxRank || product(picked) != product(result))
      return {};
    std::vector<std::pair<int, ir::Value>> operands{{0, view(op.operand(0), merged)}};
    for (int index = 0; index < std::ssize(axes); ++index)
      operands.emplace_back(first + index, builder.integer(placeOf(axes[index])));
    return cloned(op, operands, picked);
  }

  Values embedding(ir::Operation op) {
    Shape table = shapeOf(op.operand(0));
    int64_t count = product(shapeOf(op.operand(1)));
    if (table.size() != 2 || multiply(count, table[1]) != product(shapeOf(op.result())) || maxRank < 2)
      return {};
    return cloned(op, {{1, view(op.operand(1), {count})}}, {count, table[1]});
  }

  /// One index picks rows of a matrix, whose columns are the dimensions after the last index.
  Values index(ir::Operation op, const torch::Row &row) {
    std::optional<torch::Indexing> indexing = torch::readIndexing(lookup, op);
    if (!indexing || maxRank < kRankOfOneStep)
      return {};
    Shape source = shapeOf(op.operand(0));
    int leading = static_cast<int>(source.size()) - torch::wholeTrailingDims(*indexing);
    int64_t columns = product({source.begin() + leading, source.end()});
    ir::Value rows;
    Shape shape;
    for (int dim = 0; dim < leading; ++dim) {
      ir::Value positions =
          indexing->indices[dim] ? indexing->indices[dim] : builder.arange(op.operand(0), dim);
      const Shape &own = indexing->aligned[dim];
      Shape common = dim == 0 ? own : commonShape({shape, own}).value_or(own);
      positions = view(expand(positions, own, common), {product(common)});
      if (dim > 0)
        positions = joinPositions(builder, view(expand(rows, shape, common), {product(common)}), positions,
                                  source[dim]);
      rows = positions;
      shape = common;
    }
    Shape matrix{product(source) / columns, columns};
    Shape picked{product(shape), columns};
    std::vector<std::pair<int, ir::Value>> operands{{0, view(op.operand(0), matrix)},
                                                    {1, builder.tensorList({rows})}};
    int written = row.indexOf(Arg::Values);
    if (written < 0)
      return cloned(op, operands, picked);
    Shape given = withLeadingOnes(shapeOf(op.operand(written)), indexing->picked.size());
    operands.emplace_back(written, view(expand(op.operand(written), given, indexing->picked), picked));
    return cloned(op, operands, matrix);
  }

  /// The batch dimensions merge, or become more rows where only the left operand has them.
  Values matmul(ir::Operation op, const torch::Row &row) {
    int first = row.indexOf(Arg::Left);
    Values operands{op.operand(first), op.operand(first + 1)};
    std::vector<Shape> batches;
    std::vector<Shape> matrices;
    for (ir::Value operand : operands) {
      Shape shape = shapeOf(operand);
      auto split = shape.end() - std::min<int64_t>(2, std::ssize(shape));
      batches.emplace_back(shape.begin(), split);
      matrices.emplace_back(split, shape.end());
    }
    int bias = row.indexOf(Arg::Bias);
    if (matrices[0].empty() || matrices[1].empty() || maxRank < kRankOfOneStep ||
        (bias >= 0 && (shapeOf(op.operand(bias)).size() > 1 || !batches[1].empty())))
      return {};
    Shape result(matrices[0].begin(), matrices[0].end() - 1);
    if (matrices[1].size() == 2)
      result.push_back(matrices[1][row.has(Arg::RightTransposed) ? 0 : 1]);

    size_t rank = std::max(batches[0].size(), batches[1].size());
    bool onlyLeft = batches[1].empty() && !batches[0].empty();
    batches = {withLeadingOnes(batches[0], rank), withLeadingOnes(batches[1], rank)};
    std::optional<Shape> common = commonShape(batches);
    if (!common || rank == 0 || multiply(product(*common), product(result)) != product(shapeOf(op.result())))
      return {};
    if (onlyLeft) {
      result.front() *= product(*common);
      return cloned(op, {{first, view(operands[0], {result.front(), matrices[0].back()})}}, result);
    }

    batches.push_back(*common);
    std::vector<Shape> wider =
        broadcastToFewerRuns(batches, {product(matrices[0]), product(matrices[1]), 0}, maxRank - 2);
    Dims runs = runsOrOne(wider);
    auto joined = [](Shape batch, const Shape &matrix) {
      batch.insert(batch.end(), matrix.begin(), matrix.end());
      return batch;
    };
    for (size_t side = 0; side < 2; ++side) {
      Shape elements{product(matrices[side])};
      if (matrices[side].size() == 2)
        operands[side] =
            view(expand(operands[side], joined(batches[side], elements), joined(wider[side], elements)),
                 joined(mergedShape(wider[side], runs), matrices[side]));
    }
    return cloned(op, {{first, operands[0]}, {first + 1, operands[1]}},
                  joined(mergedShape(*common, runs), result));
  }

  torch::Lookup &lookup;
  torch::Builder &builder;
  int maxRank;
};

} // namespace

std::vector<std::pair<ir::Value, ir::Value>> rebuildInLowRank(torch::Lookup &lookup, torch::Builder &builder,
                                                              ir::Operation op, int maxRank) {
  auto isStaticTensor = [&](ir::Value value) { return lookup.isStaticTensor(value); };
  torch::Reading reading = torch::readOp(lookup, op);
  // What feeds an integer kernel is built again with it.
  bool feedsKernel = lookup.fused.contains(op.key()) && !lookup.is(op, Kind::Matmul);
  if (feedsKernel || reading.results.empty() || !std::ranges::all_of(torch::tensorsOf(op), isStaticTensor) ||
      torch::leastLoweredRank(lookup, op) > maxRank)
    return {};
  Lowerer lowerer(lookup, builder, maxRank);
  Values lowered;
  if (!torch::readReshape(lookup, op))
    lowered = lowerer.lower(op, reading);
  else if (ir::Operation producer = op.operand(0).definingOp(); torch::readReshape(lookup, producer))
    lowered = {producer.operand(0)};
  std::vector<std::pair<ir::Value, ir::Value>> replacements;
  replacements.reserve(lowered.size());
  for (size_t index = 0; index < lowered.size(); ++index)
    replacements.emplace_back(reading.results[index],
                              lowerer.view(lowered[index], shapeOf(reading.results[index])));
  return replacements;
}

} // namespace torch_layout
