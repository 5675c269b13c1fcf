// The dialect has no convolution that takes channels last, but a matmul does. So a large, dense
// convolution whose windows are views of its input (they do not overlap, or lie along one dimension) is
// spelled as one. Whether that saves permutes depends on the whole block, so it is planned both ways.
#include "torch-layout/Rewrites/Workspace.h"
#include "torch-layout/Torch/Convolution.h"

namespace torch_layout {

namespace {

using namespace torch;

constexpr int64_t kMaxRuns = 4;

Shape kernelOf(const Convolution &convolution) { return spatialSizes(convolution.weight); }

std::optional<Convolution> readPlainConvolution(Lookup &lookup, ir::Operation op) {
  std::optional<Convolution> convolution = Convolution::read(lookup, op);
  if (!convolution || convolution->transposed || convolution->groups != 1 || !convolution->isPlainF32())
    return std::nullopt;
  Shape kernel = kernelOf(*convolution);
  Shape input = spatialSizes(convolution->input);
  for (size_t dim = 0; dim < kernel.size(); ++dim)
    if (convolution->dilation[dim] != 1 || convolution->padding[dim] > kernel[dim] ||
        input[dim] < kernel[dim])
      return std::nullopt;
  // Tiling splits each spatial dimension in two.
  if (2 * (kernel.size() + 2) > Order::kCapacity || product(kernel) == 1 ||
      convolution->multiplications() < lookup.target().minMatmulMultiplications)
    return std::nullopt;
  return convolution;
}

/// `windows` holds one window after another, and `filters` one filter for each output channel.
ir::Value applyFilters(Builder &builder, ir::Value windows, ir::Value filters) {
  int64_t columns = shapeOf(filters)[0];
  int64_t depth = product(shapeOf(filters)) / columns;
  int64_t rows = product(shapeOf(windows)) / depth;
  ir::Value left = builder.view(windows, {rows, depth});
  ir::Value right = builder.permute(builder.view(filters, {columns, depth}), {1, 0});
  return builder.matmul(left, right, builder.reshaped(windows, {rows, columns}));
}

ir::Value overTiles(Builder &builder, const Convolution &convolution) {
  Shape input = shapeOf(convolution.input);
  Shape split{input[0], input[1]};
  Order positions{0};
  Order window{1};
  for (size_t dim = 0; dim < kernelOf(convolution).size(); ++dim) {
    positions.push_back(static_cast<int>(split.size()));
    window.push_back(static_cast<int>(split.size()) + 1);
    split.insert(split.end(), {input[dim + 2] / kernelOf(convolution)[dim], kernelOf(convolution)[dim]});
  }
  positions.append(window);
  return applyFilters(builder, builder.permute(builder.view(convolution.input, split), positions),
                      convolution.weight);
}

/// With channels last, `stride` taps of every window together are a run of the input.
ir::Value overRuns(Builder &builder, const Convolution &convolution, int64_t windows) {
  int64_t kernel = kernelOf(convolution)[0];
  int64_t stride = convolution.stride[0];
  ir::Value input = builder.permute(convolution.input, {0, 2, 1});
  ir::Value filters = builder.permute(convolution.weight, {0, 2, 1});
  Shape shape = shapeOf(input);
  input = builder.pad(input, 1, convolution.padding[0], convolution.padding[0]);
  std::vector<ir::Value> runs;
  for (int64_t first = 0; first < kernel; first += stride) {
    // The last run is drawn back to end with the input, and the taps that it repeats are cut.
    int64_t start = std::min(first, kernel - stride);
    ir::Value run = builder.view(builder.slice(input, 1, start, start + (windows * stride)),
                                 {shape[0], windows, stride, shape[2]});
    runs.push_back(builder.slice(run, 2, first - start, stride));
  }
  // A sum of one product for each run would copy less, but IREE cannot compile it with data tiling.
  return applyFilters(builder, builder.cat(runs, 2), filters);
}

ir::Value asMatmul(Workspace &work, Builder &builder, ir::Operation op) {
  Lookup &lookup = work.lookup;
  std::optional<Convolution> convolution = readPlainConvolution(lookup, op);
  if (!convolution)
    return {};
  bool tiles = convolution->windows().tile(spatialSizes(convolution->input));
  bool runs = kernelOf(*convolution).size() == 1 && lookup.target().matmulGain > 0 &&
              convolution->stride[0] <= kernelOf(*convolution)[0] &&
              kernelOf(*convolution)[0] <= kMaxRuns * convolution->stride[0];
  if (!tiles && !runs)
    return {};
  Shape shape = shapeOf(op.result());
  if (Shape input = shapeOf(convolution->input); !tiles) {
    input[2] += 2 * convolution->padding[0];
    work.credit +=
        work.target.costs.of(Copy::Cat, 4 * shape[0] * shape[2] * input[1] * kernelOf(*convolution)[0]) +
        work.target.costs.of(Copy::Pad, convolution->padding[0] > 0 ? 4 * product(input) : 0);
  }
  ir::Value result = tiles ? overTiles(builder, *convolution) : overRuns(builder, *convolution, shape[2]);
  if (convolution->bias)
    result = builder.add(result, convolution->bias);
  Order layout = channelsLast(static_cast<int>(shape.size()));
  return builder.permute(builder.view(result, layout.apply(shape)), layout.inverse());
}

} // namespace

bool convolutionAsMatmul(Workspace &work) {
  return work.replaceIfCheaper(std::bind_front(asMatmul, std::ref(work)));
}

} // namespace torch_layout
