// Makes one strided convolution of a convolution or linear layer that reads windows of an image, which come
// from `pixel_unshuffle`, strided slices and a cat, or `unfold`. Across a norm or the like, it reads its old
// input through the inverse shuffle, which the planner cancels. Overlapping or irregular windows cross only
// pointwise ops without a weight. When: The chip has a `max_kernel`, as TOSA does, the new layer is within
// its limits, sizes are static, weights are floats, the block then copies less, and `absorb` is not "none".
#include "torch-layout/Core/Windows.h"
#include "torch-layout/Layout/PlanLayouts.h"
#include "torch-layout/Torch/Contraction.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Rebuild.h"
#include "torch-layout/Torch/Views.h"

namespace torch_layout {

namespace {

using namespace torch;

/// All that is needed to build the convolution, found without changing the IR.
struct Match {
  Contraction contraction;
  Provenance origin;
  Windows windows;
  Sweeps taps, positions;
  /// For slices that were joined in no regular order: how many taps lie outside them, and their order in the
  /// source.
  std::optional<std::pair<int64_t, std::vector<int>>> sorting;
  /// The source's dimensions in each role. An image dimension of -1 has one entry.
  std::vector<int> batch, channels, image;
  /// It has only its window and groups yet.
  Convolution convolution;

  WindowDim window(int dim) const { return dim < 0 ? WindowDim() : windows.dims[dim]; }
};

/// Slices may be joined in any order. The weight is then sorted as they lie in the source.
bool sortTaps(const Sweeps &joined, Match &match) {
  for (const Sweep &sweep : joined) {
    if (sweep.offsets.empty()) {
      match.taps.push_back(sweep);
      continue;
    }
    std::vector<int> order = range(0, static_cast<int>(sweep.size));
    std::ranges::sort(order, {}, [&](int entry) { return sweep.offsets[entry]; });
    Shape offsets = sweep.offsets;
    std::ranges::sort(offsets);
    std::optional<Sweeps> sorted = fitSweeps(offsets);
    if (!sorted || match.sorting || match.contraction.groups() > 1)
      return false;
    match.sorting = {product(sizesOf(match.taps)), order};
    match.taps.insert(match.taps.end(), sorted->begin(), sorted->end());
  }
  return true;
}

bool resamples(const WindowDim &window) {
  return window.positions.size > 1 && (window.taps.size > 1 || window.positions.step > 1);
}

/// A convolution keeps the roles that it had. A matmul has only rows, so the innermost become the image.
bool assignRoles(Match &match) {
  const std::vector<int> &dims = match.windows.positionDims;
  if (const std::optional<Convolution> &old = match.contraction.convolution) {
    auto next = dims.end();
    for (int dim = old->spatialRank(); dim-- > 0;)
      match.image.insert(match.image.begin(), shapeOf(old->input)[2 + dim] > 1 ? *--next : -1);
    match.batch = {dims.begin(), next};
  } else {
    match.batch = dims;
    std::ranges::sort(match.batch);
    auto isResampled = [&](int dim) { return resamples(match.window(dim)); };
    while (match.image.size() < 2 ||
           (match.image.size() < 3 && std::ranges::any_of(match.batch, isResampled))) {
      // A lone dimension of positions is an image of one row.
      bool takes = !match.batch.empty() && (match.batch.back() > 0 || isResampled(0));
      match.image.insert(match.image.begin(), takes ? match.batch.back() : -1);
      match.batch.resize(match.batch.size() - (takes ? 1 : 0));
    }
  }
  for (int dim = 0; dim < std::ssize(match.windows.dims); ++dim)
    if (match.window(dim).positions.size == 1)
      match.channels.push_back(dim);
  // Windows along the first dimension are the heads of a batch of attentions, and no image.
  return std::ranges::any_of(match.image, [&](int dim) { return dim > 0 && resamples(match.window(dim)); }) &&
         std::ranges::none_of(match.batch, [&](int dim) { return resamples(match.window(dim)); }) &&
         std::ranges::all_of(match.channels, [&](int dim) { return match.window(dim).taps.step == 1; });
}

/// Composes the windows with the old kernel, unless the taps of both together are unevenly spaced.
bool composeKernels(const Target &target, Match &match) {
  size_t rank = match.image.size();
  Convolution &convolution = match.convolution =
      match.contraction.convolution.value_or(Convolution{.stride = Shape(rank, 1),
                                                         .padding = Shape(rank),
                                                         .dilation = Shape(rank, 1),
                                                         .outputPadding = Shape(rank)});
  for (size_t dim = 0; dim < rank; ++dim) {
    WindowDim window = match.window(match.image[dim]);
    int64_t kernel = match.contraction.kernel(static_cast<int>(dim));
    int64_t step = window.positions.step;
    int64_t gap = multiply(step, convolution.dilation[dim]);
    if ((kernel > 1 && window.taps.size > 1 && gap != window.taps.size * window.taps.step) ||
        (convolution.padding[dim] > 0 && window.reach() >= step))
      return false;
    convolution.dilation[dim] = kernel > 1 && window.taps.size == 1 ? gap : window.taps.step;
    convolution.stride[dim] = multiply(convolution.stride[dim], step);
    convolution.padding[dim] = multiply(convolution.padding[dim], step);
    if (std::max({multiply(kernel * window.taps.size, convolution.dilation[dim]), convolution.stride[dim],
                  convolution.padding[dim]}) > target.chip.maxKernel ||
        convolution.stride[dim] > target.chip.maxStride)
      return false;
  }
  return true;
}

/// The taps that lie along `dims`, in the order of those.
Order tapsAlong(const Match &match, const std::vector<int> &dims) {
  Order order;
  for (int dim : dims)
    order.append(memoryOrder(match.taps).where([&](int tap) { return match.windows.tapDims[tap] == dim; }));
  return order;
}

/// Whether `op` does the same to each element, wherever that lies.
bool isUniform(Lookup &lookup, ir::Operation op) {
  return lookup.is(op, Kind::Pointwise) && readOp(lookup, op).understood &&
         std::ranges::count_if(op.operands(), [](ir::Value operand) { return !shapeOf(operand).empty(); }) ==
             1;
}

/// Whether the ops between can simply run on the source, at no more work.
bool runsOnSource(Lookup &lookup, const Match &match) {
  const Provenance &origin = match.origin;
  return origin.between.empty() ||
         (product(shapeOf(origin.source)) <= product(shapeOf(match.contraction.input)) &&
          std::ranges::all_of(origin.between, [&](ir::Operation op) { return isUniform(lookup, op); }));
}

bool isBuildable(Lookup &lookup, const Match &match) {
  const Contraction &contraction = match.contraction;
  Order channels = tapsAlong(match, match.channels);
  // Each group has to keep channels of its own.
  if (contraction.groups() > 1 &&
      (channels.empty() || channels[0] != 0 || match.taps[0].size % contraction.groups() != 0))
    return false;
  // No matmul becomes a 3-D convolution, which few back ends run well.
  if (!contraction.convolution && match.image.size() > 2)
    return false;
  size_t weightRank = 1 + match.taps.size() + match.image.size();
  size_t rank = match.taps.size() + match.positions.size();
  if (!mayRearrange(lookup, contraction.weight, weightRank) ||
      !mayRearrange(lookup, match.origin.source, shapeOf(match.origin.source).size()))
    return false;
  if (runsOnSource(lookup, match))
    return !isDequantized(match.origin.source);
  return match.origin.view.permutes(shapeOf(match.origin.source)) &&
         mayRearrange(lookup, contraction.input, rank);
}

std::optional<Match> matchOrigin(Lookup &lookup, const Contraction &contraction, const Provenance &origin) {
  Match match{contraction, origin};
  for (int dim = 0; dim < std::ssize(origin.view.dims); ++dim) {
    bool isImage = contraction.convolution && dim >= 2;
    Sweeps sweeps = isImage ? merged(origin.view.dims[dim]) : origin.view.dims[dim];
    if (isImage && sweeps.size() > 1)
      return std::nullopt;
    if (dim != contraction.summedDim)
      match.positions.insert(match.positions.end(), sweeps.begin(), sweeps.end());
  }
  Shape source = shapeOf(origin.source);
  // Windows that are rows of the source already gain nothing.
  if (merged(origin.view.sweeps()).size() < 2 || !sortTaps(origin.view.dims[contraction.summedDim], match))
    return std::nullopt;
  std::optional<Windows> windows = findWindows(source, origin.view.offset, match.taps, match.positions);
  if (!windows)
    return std::nullopt;
  match.windows = std::move(*windows);
  if (!assignRoles(match) || !composeKernels(lookup.target(), match) || !isBuildable(lookup, match))
    return std::nullopt;
  return match;
}

std::optional<Match> matchOp(Workspace &work, ir::Operation op) {
  std::optional<Contraction> contraction = Contraction::read(work.lookup, work.constants(), op);
  if (!contraction)
    return std::nullopt;
  for (const Provenance &origin : originsOf(work.lookup, work.constants(), contraction->input))
    if (std::optional<Match> match = matchOrigin(work.lookup, *contraction, origin))
      return match;
  return std::nullopt;
}

/// The source, with the ops between applied to it.
ir::Value buildSource(Lookup &lookup, Builder &builder, const Match &match) {
  ir::Value source = match.origin.source;
  if (!runsOnSource(lookup, match)) {
    Sweeps sweeps = match.origin.view.sweeps();
    return rearrange(builder, match.contraction.input, sizesOf(sweeps), memoryOrder(sweeps), shapeOf(source));
  }
  for (ir::Operation op : match.origin.between) {
    ir::Operation copy = builder.insert(op.clone());
    for (int index = 0; index < copy.operandCount(); ++index)
      if (!shapeOf(copy.operand(index)).empty())
        copy.setOperand(index, source);
    copy.result().setType(builder.reshaped(op.result(), shapeOf(source)));
    source = copy.result();
  }
  return source;
}

/// The zeros that `unfold` puts around an image become the convolution's own, where they are even.
ir::Value withoutZeros(Lookup &lookup, ir::Value source, Match &match) {
  std::optional<Shape> zeros = readEvenZeroPadding(lookup, source.definingOp());
  if (!zeros || !isPlainFloat(lookup, source.definingOp().operand(0)))
    return source;
  for (int dim = 0; dim < std::ssize(*zeros); ++dim) {
    const WindowDim &window = match.windows.dims[dim];
    bool slidesOverAll = window.start == 0 && shapeOf(source)[dim] - window.extent() < window.positions.step;
    auto image = std::ranges::find(match.image, dim);
    if ((*zeros)[dim] > 0 && (!slidesOverAll || image == match.image.end() ||
                              match.convolution.padding[image - match.image.begin()] > 0))
      return source;
  }
  for (size_t dim = 0; dim < match.image.size(); ++dim)
    match.convolution.padding[dim] += match.image[dim] < 0 ? 0 : (*zeros)[match.image[dim]];
  return source.definingOp().operand(0);
}

ir::Value buildImage(Builder &builder, ir::Value source, const Match &match) {
  for (int dim = 0; dim < std::ssize(match.windows.dims); ++dim) {
    const WindowDim &window = match.windows.dims[dim];
    int64_t end = std::min(window.start + window.extent(), shapeOf(source)[dim]);
    // Entries short of a further window are never read, and need not be cut off.
    int64_t reached = window.start + std::max(window.extent(), window.positions.size * window.positions.step);
    bool isSpare = shapeOf(source)[dim] <= reached;
    source = builder.slice(source, dim, window.start, isSpare ? shapeOf(source)[dim] : end);
  }
  Shape sizes = shapeOf(source);
  Order order;
  Shape shape;
  auto add = [&](const std::vector<int> &dims) {
    shape.push_back(1);
    for (int dim : dims) {
      order.push_back(dim);
      shape.back() *= sizes[dim];
    }
  };
  add(match.batch);
  add(match.channels);
  for (int dim : match.image)
    add(dim < 0 ? std::vector<int>() : std::vector{dim});
  return rearrange(builder, source, sizes, order, shape);
}

ir::Value buildWeight(Lookup &lookup, Builder &builder, const Match &match) {
  const Contraction &contraction = match.contraction;
  Shape sizes = sizesOf(match.taps);
  if (contraction.groups() > 1)
    sizes.front() /= contraction.groups();
  int kernel = static_cast<int>(sizes.size());
  Order order = tapsAlong(match, match.channels);
  Shape shape{contraction.outputs, product(order.apply(sizes))};
  for (int dim = 0; dim < std::ssize(match.image); ++dim) {
    sizes.push_back(contraction.kernel(dim));
    order.push_back(kernel + dim);
    order.append(tapsAlong(match, {match.image[dim]}));
    shape.push_back(contraction.kernel(dim) * match.window(match.image[dim]).taps.size);
  }
  int64_t depth = product(sizes);
  ir::Value weight = contraction.filters(builder);
  if (const auto &sorting = match.sorting) {
    int64_t blocks = sorting->first * std::ssize(sorting->second);
    weight = reorder(lookup, builder, weight,
                     {contraction.outputs * sorting->first, std::ssize(sorting->second), depth / blocks}, 1,
                     sorting->second);
  }
  sizes.insert(sizes.begin(), contraction.outputs);
  Order permutation{0};
  for (int factor : order)
    permutation.push_back(1 + factor);
  return rearrange(builder, weight, sizes, permutation, shape);
}

/// Puts a convolution's result in the order of a matmul's.
ir::Value asRows(Builder &builder, ir::Value result, const Match &match, const Shape &shape) {
  std::vector<int> dims = match.batch;
  dims.push_back(-1);
  std::ranges::copy_if(match.image, std::back_inserter(dims), [](int dim) { return dim >= 0; });
  Shape sizes = mapped(
      dims, [&](int dim) { return dim < 0 ? match.contraction.outputs : match.window(dim).positions.size; });
  std::vector<int> wanted = match.windows.positionDims;
  size_t inside =
      match.contraction.summedDim + 1 < std::ssize(shape) ? match.origin.view.dims.back().size() : 0;
  wanted.insert(wanted.end() - static_cast<int>(inside), -1);
  Order order;
  for (int dim : wanted)
    order.push_back(static_cast<int>(std::ranges::find(dims, dim) - dims.begin()));
  return rearrange(builder, result, sizes, order, shape);
}

ir::Value asStrided(Lookup &lookup, Builder &builder, Match match, ir::Operation op) {
  Convolution &convolution = match.convolution;
  convolution.input =
      buildImage(builder, withoutZeros(lookup, buildSource(lookup, builder, match), match), match);
  convolution.weight = buildWeight(lookup, builder, match);
  convolution.bias = match.contraction.bias;
  convolution.dtype = op.result().type().tensorDtype();
  ir::Value result = convolution.build(builder);
  return match.contraction.convolution ? result : asRows(builder, result, match, shapeOf(op.result()));
}

/// A cat of slices that together are a shuffle, as that shuffle.
ir::Value asShuffle(Builder &builder, const Provenance &origin, const Shape &shape) {
  if (!origin.between.empty() || !origin.view.permutes(shapeOf(origin.source)))
    return {};
  Sweeps sweeps = origin.view.sweeps();
  Order order = memoryOrder(sweeps);
  return rearrange(builder, origin.source, order.apply(sizesOf(sweeps)), order.inverse(), shape);
}

} // namespace

bool spaceToDepthIntoConvolution(Workspace &work) {
  if (work.target.chip.maxKernel == 0 || !work.planned)
    return false;
  // An inverse shuffle cancels no cat, and crosses no batch norm, so those are rewritten as well.
  OpSet contractions;
  OpSet joins;
  OpSet between;
  for (ir::Operation op = work.planned->block.body.front(); op; op = op.next()) {
    std::optional<Match> match = matchOp(work, op);
    if (match)
      contractions.insert(op.key());
    if (!match || runsOnSource(work.lookup, *match))
      continue;
    joins.insert(match->origin.join.key());
    for (ir::Operation step : match->origin.between)
      between.insert(step.key());
  }
  return work.replaceIfCheaper([&](Builder &builder, ir::Operation op) -> ir::Value {
    if (between.contains(op.key()))
      return decomposeChannelOp(work.lookup, builder, op);
    if (joins.contains(op.key()))
      for (const Provenance &origin : originsOf(work.lookup, work.constants(), op.result()))
        if (ir::Value shuffle = asShuffle(builder, origin, shapeOf(op.result())))
          return shuffle;
    // An earlier replacement may have changed its source.
    std::optional<Match> match = contractions.contains(op.key()) ? matchOp(work, op) : std::nullopt;
    return match ? asStrided(work.lookup, builder, std::move(*match), op) : ir::Value{};
  });
}

} // namespace torch_layout
