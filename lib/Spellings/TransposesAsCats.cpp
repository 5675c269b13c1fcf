// Rewrites a transpose as one or two cats of slices, each of which moves a short dim. It takes images with
// their channels last, as the chip does, and a convolution before it writes its channels in the order that
// suits. When: The transpose is static and has more dims than the chip's `max_transpose_rank`, as in a pixel
// shuffle or a detector's head, each cat has at most 16 parts, and those keep enough of their entries
// together.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/Convolution.h"
#include "torch-layout/Torch/Quantized.h"
#include "torch-layout/Torch/Reading.h"
#include "torch-layout/Torch/Views.h"

namespace torch_layout {

namespace {

constexpr int64_t kMostCatParts = 16;
constexpr size_t kMostFactors = 8;
/// Costs are in passes over the tensor at full speed. The chip's own way takes more than this.
constexpr double kMostPasses = 10;
/// The passes over a tensor that count for a permute to or from channels last, which mostly cancels.
constexpr double kImagePasses = 0.5;

/// Turns [outer, first, second, inner] into [outer, second, first, inner].
struct Swap {
  int64_t outer, first, second, inner;
};

struct Route {
  std::vector<Swap> swaps;
  double passes = kMostPasses;
};

/// Tries every way to bring the factors from the order `from` to `to`, in at most two swaps.
void findRoute(const Shape &sizes, const Order &from, const Order &to, int64_t lanes, const Route &sofar,
               Route &best) {
  if (from == to && sofar.passes < best.passes)
    best = sofar;
  if (from == to || sofar.swaps.size() == 2 || sofar.passes >= best.passes)
    return;
  Shape lying = from.apply(sizes);
  auto extent = [&](int begin, int end) { return product({lying.begin() + begin, lying.begin() + end}); };
  for (int begin = 0; begin < from.size(); ++begin)
    for (int middle = begin + 1; middle < from.size(); ++middle)
      for (int end = middle + 1; end <= from.size(); ++end) {
        Swap swap{extent(0, begin), extent(begin, middle), extent(middle, end), extent(end, from.size())};
        if (std::min(swap.first, swap.second) > kMostCatParts)
          continue;
        Order next = from;
        std::rotate(next.begin() + begin, next.begin() + middle, next.begin() + end);
        Route longer = sofar;
        longer.swaps.push_back(swap);
        longer.passes += std::max(1.0, static_cast<double>(lanes) / static_cast<double>(swap.inner));
        findRoute(sizes, next, to, lanes, longer, best);
      }
}

ir::Value buildSwap(torch::Builder &builder, ir::Value tensor, Swap swap) {
  auto [outer, first, second, inner] = swap;
  bool cutsRows = first < second;
  tensor = builder.view(tensor,
                        cutsRows ? Shape{outer, first * second, inner} : Shape{outer, first, second * inner});
  int64_t length = cutsRows ? second : inner;
  auto part = [&](int index) {
    return builder.slice(tensor, cutsRows ? 1 : 2, index * length, (index + 1) * length);
  };
  return builder.cat(mapped(range(0, static_cast<int>(std::min(first, second))), part), cutsRows ? 2 : 1);
}

/// A convolution and the ops after it, in order, if nothing else sees the order of their channels.
std::vector<ir::Operation> channelWriters(Workspace &work, ir::Value tensor) {
  std::vector<ir::Operation> ops;
  while (ir::Operation op = tensor.definingOp()) {
    if (tensor.uses().size() > 1 || op.resultCount() > 1 || work.lookup.ordersOf(op) != nullptr)
      break;
    ops.insert(ops.begin(), op);
    if (std::optional<torch::Convolution> layer = torch::Convolution::read(work.lookup, op))
      return !layer->transposed && layer->groups == 1 && torch::isPlainFloat(work.lookup, layer->weight)
                 ? ops
                 : std::vector<ir::Operation>();
    bool byChannel = work.lookup.is(op, torch::Kind::Channel);
    if ((!byChannel && !work.lookup.is(op, torch::Kind::Pointwise)) ||
        !torch::readOp(work.lookup, op).understood || op.operand(0).type() != tensor.type())
      break;
    std::vector<ir::Value> operands = op.operands();
    if (!std::all_of(operands.begin() + 1, operands.end(), [&](ir::Value operand) {
          return !work.lookup.tensorType(operand) || torch::shapeOf(operand).size() == (byChannel ? 1 : 0);
        }))
      break;
    tensor = op.operand(0);
  }
  return {};
}

/// The same ops once more, with their channels taken as `sizes` and permuted.
ir::Value withChannels(torch::Builder &builder, const std::vector<ir::Operation> &writers, const Shape &sizes,
                       const Order &permutation) {
  Order withRest = permutation;
  withRest.push_back(permutation.size());
  ir::Value tensor;
  for (ir::Operation op : writers) {
    std::vector<std::pair<int, ir::Value>> operands{{0, tensor ? tensor : op.operand(0)}};
    for (int index = 1; index < op.operandCount(); ++index) {
      Shape shape = torch::shapeOf(op.operand(index));
      if (shape.empty() || shape[0] != product(sizes))
        continue;
      Shape split = sizes;
      split.push_back(product(shape) / shape[0]);
      operands.emplace_back(index, torch::rearrange(builder, op.operand(index), split, withRest, shape));
    }
    tensor = builder.again(op, operands, op.result().type());
  }
  return tensor;
}

/// What a chain of reshapes and permutes does, with the factors numbered as they lie in its result.
struct Transpose {
  ir::Value source;
  Shape sizes;
  Dims sourceDims, resultDims;
};

bool isMove(torch::Lookup &lookup, ir::Operation op) {
  const torch::Row *row = op ? lookup.rowOf(op) : nullptr;
  return row != nullptr && row->isMovement();
}

std::optional<Transpose> readChain(Workspace &work, ir::Operation last) {
  auto goesOn = [&](ir::Value value) { return isMove(work.lookup, value.onlyUser()); };
  if (!isMove(work.lookup, last) || goesOn(last.result()) || work.constants().contains(last.result()))
    return std::nullopt;
  ir::Value source = last.operand(0);
  while (isMove(work.lookup, source.definingOp()) && goesOn(source))
    source = source.definingOp().operand(0);
  std::vector<torch::Provenance> origins = torch::originsOf(work.lookup, work.constants(), last.result());
  auto origin = std::ranges::find(origins, source, &torch::Provenance::source);
  // The new ops would lack the quantizes that a delegate needs around each.
  if (origin == origins.end() || origin->view.sweeps().size() > kMostFactors || torch::isDequantized(source))
    return std::nullopt;
  Sweeps sweeps = origin->view.sweeps();
  Transpose chain{source, sizesOf(sweeps)};
  int factor = 0;
  for (const Sweeps &dim : origin->view.dims) {
    chain.resultDims.emplace_back();
    for (size_t count = 0; count < dim.size(); ++count)
      chain.resultDims.back().push_back(factor++);
  }
  Order lying = memoryOrder(sweeps);
  const uint8_t *next = lying.begin();
  for (int64_t size : torch::shapeOf(source)) {
    Order &dim = chain.sourceDims.emplace_back();
    while (next != lying.end() && product(dim.apply(chain.sizes)) < size)
      dim.push_back(*next++);
    if (product(dim.apply(chain.sizes)) != size)
      return std::nullopt;
  }
  return chain;
}

/// That is one transpose to the chip, since all the pixels are one dim of it.
bool shufflesChannels(Transpose chain) {
  if (chain.sourceDims.size() != 4 || chain.resultDims.size() != 4)
    return false;
  chain.sourceDims[1] = chain.resultDims[1];
  return chain.sourceDims == chain.resultDims;
}

/// The dims as the chip may hold them: as written, or as an image.
std::vector<Order> framesOf(const Dims &dims) {
  Order plain = Order::identity(static_cast<int>(dims.size()));
  return dims.size() == 4 ? std::vector{plain, channelsLast(4)} : std::vector{plain};
}

ir::Value asCats(Workspace &work, int maxRank, torch::Builder &builder, ir::Operation op) {
  std::optional<Transpose> chain = readChain(work, op);
  if (!chain || std::ssize(chain->sizes) <= maxRank || shufflesChannels(*chain))
    return {};
  std::vector<ir::Operation> writers = channelWriters(work, chain->source);
  Route best;
  Order bestFrom;
  Order bestTo;
  Order channels;
  for (const Order &from : framesOf(chain->sourceDims))
    for (const Order &to : framesOf(chain->resultDims)) {
      Order wanted = flatten(to.apply(chain->resultDims));
      Dims dims = chain->sourceDims;
      if (!writers.empty())
        std::ranges::sort(dims[1], {}, [&](int factor) { return wanted.find(factor); });
      double before = best.passes;
      Route start{{}, (from.isIdentity() ? 0 : kImagePasses) + (to.isIdentity() ? 0 : kImagePasses)};
      findRoute(chain->sizes, flatten(from.apply(dims)), wanted, work.target.profile.lanes, start, best);
      if (best.passes < before)
        std::tie(bestFrom, bestTo, channels) = std::tuple(from, to, writers.empty() ? Order() : dims[1]);
    }
  if (best.swaps.empty())
    return {};

  ir::Value tensor = chain->source;
  if (!writers.empty() && channels != chain->sourceDims[1]) {
    Order permutation;
    for (int factor : channels)
      permutation.push_back(chain->sourceDims[1].find(factor));
    tensor = withChannels(builder, writers, chain->sourceDims[1].apply(chain->sizes), permutation);
  }
  auto permuted = [&](ir::Value value, const Order &order) {
    return order.isIdentity() ? value : builder.permute(value, order);
  };
  tensor = permuted(tensor, bestFrom);
  for (Swap swap : best.swaps)
    tensor = buildSwap(builder, tensor, swap);
  return permuted(builder.view(tensor, bestTo.apply(torch::shapeOf(op.result()))), bestTo.inverse());
}

} // namespace

bool transposesAsCats(Workspace &work) {
  std::optional<int> maxRank = work.target.chip.maxTransposeRank;
  return maxRank && work.replaceEach(std::bind_front(asCats, std::ref(work), *maxRank));
}

} // namespace torch_layout
