// Spells a 3×3 convolution by Winograd's F(4×4, 3×3) or F(2×2, 3×3), with a quarter or four ninths of the
// multiplications. It rounds more, and a NaN or an infinity spreads over its tile. When: `fast_math` is on,
// and the layer has no groups, a stride and a dilation of 1, and a weight that can be read.
#include "torch-layout/Spellings/WeightProduct.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/Floats.h"

namespace torch_layout {

namespace {

using namespace torch;

/// Toom and Cook's matrices: a tile is evaluated at some points and at infinity, multiplied, and
/// interpolated.
struct Transforms {
  explicit Transforms(int64_t side) : side(side), points(side + 2) {
    std::vector<double> nodes =
        side == 2 ? std::vector{0.0, 1.0, -1.0} : std::vector{0.0, 1.0, -1.0, 2.0, -2.0};
    for (int64_t point = 0; point < points; ++point) {
      bool isInfinity = point == points - 1;
      std::vector<double> polynomial{1};
      double scale = 1;
      for (int64_t other = 0; other < points - 1; ++other) {
        if (other == point)
          continue;
        polynomial.insert(polynomial.begin(), 0);
        for (size_t power = 0; power + 1 < polynomial.size(); ++power)
          polynomial[power] -= nodes[other] * polynomial[power + 1];
        scale *= isInfinity ? 1 : nodes[point] - nodes[other];
      }
      polynomial.resize(points);
      input.push_back(polynomial);
      auto powers = [&](int64_t count, double divisor) {
        return mapped(range(0, static_cast<int>(count)), [&](int power) {
          return isInfinity ? static_cast<double>(power == count - 1)
                            : std::pow(nodes[point], power) / divisor;
        });
      };
      filter.push_back(powers(3, scale));
      output.push_back(powers(side, 1));
    }
  }

  int64_t side, points;
  /// Each has a row for each point.
  std::vector<std::vector<double>> input, filter, output;
};

/// [F, C, 3, 3] as [points × points, F, C].
ir::Value transformFilters(Builder &builder, const Transforms &transforms, ir::Value weight) {
  Shape shape = shapeOf(weight);
  int64_t count = shape[0] * shape[1];
  std::vector<float> taps = readFloats(builder.lookups(), weight);
  std::vector<float> result(transforms.points * transforms.points * count);
  for (int64_t filter = 0; filter < count; ++filter) {
    const float *kernel = &taps[9 * filter];
    int64_t at = filter;
    for (const std::vector<double> &down : transforms.filter) {
      auto column = [&](int index) {
        return (down[0] * kernel[index]) + (down[1] * kernel[3 + index]) + (down[2] * kernel[6 + index]);
      };
      std::array line{column(0), column(1), column(2)};
      for (const std::vector<double> &across : transforms.filter) {
        result[at] = static_cast<float>(std::inner_product(line.begin(), line.end(), across.begin(), 0.0));
        at += count;
      }
    }
  }
  return builder.floats({transforms.points * transforms.points, shape[0], shape[1]}, result);
}

/// Puts the points of the tiles along `dim` in a new dimension at `place`. It is one pointwise kernel.
ir::Value transformTiles(Builder &builder, const Transforms &transforms, ir::Value image, int dim,
                         int place) {
  Shape factors(rankOf(image) + 1 - place, 1);
  factors.front() = transforms.points;
  ir::Value sum;
  for (int64_t index = 0; index < transforms.points; ++index) {
    ir::Value pixels = builder.unsqueeze(
        builder.trim(image, dim, index, transforms.points - 1 - index, transforms.side), place);
    Shape shape = shapeOf(pixels);
    shape[place] = transforms.points;
    auto column = mapped(transforms.input, [&](const auto &row) { return static_cast<float>(row[index]); });
    ir::Value term = builder.op("aten.mul.Tensor", {pixels, builder.floats(factors, column)},
                                builder.reshaped(pixels, shape));
    sum = sum ? builder.add(term, sum) : term;
  }
  return sum;
}

/// [points × points, M, F] as [side × side, M × F].
ir::Value interpolate(Builder &builder, const Transforms &transforms, ir::Value products) {
  std::vector<float> both;
  for (int64_t row = 0; row < transforms.side; ++row)
    for (int64_t column = 0; column < transforms.side; ++column)
      for (const std::vector<double> &down : transforms.output)
        for (const std::vector<double> &across : transforms.output)
          both.push_back(static_cast<float>(down[row] * across[column]));
  int64_t pixels = transforms.side * transforms.side;
  ir::Value columns = builder.merge(products, 1, rankOf(products) - 1);
  return builder.matmul(builder.floats({pixels, shapeOf(products).front()}, both), columns,
                        builder.reshaped(columns, {pixels, shapeOf(columns).back()}));
}

ir::Value buildWinograd(const Setting &setting, const Layer &layer, int64_t side, int64_t moreTiles,
                        Builder &builder, ir::Value image, ir::Value weight) {
  Transforms transforms(side);
  auto [before, after] = layer.windows.pads(layer.image);
  for (int dim : {1, 2}) {
    int64_t count = layer.windows.counts[dim - 1];
    after[dim] += count == kDynamic ? side - 1 : (divideUp(count, side) * side) - count;
  }
  after[2] += moreTiles * side;
  ir::Value tiles =
      transformTiles(builder, transforms, builder.pad(image, before, after, builder.real(0)), 1, 0);
  tiles = builder.merge(transformTiles(builder, transforms, tiles, 3, 1), 0, 1);
  std::vector<ir::Value> sizes = mapped(range(1, 4), [&](int dim) { return builder.size(tiles, dim); });
  sizes.push_back(builder.integer(layer.outputs));
  tiles = builder.merge(tiles, layer.image.front() == kDynamic ? 2 : 1, 3);
  ir::Value products =
      WeightProduct(setting, shapeOf(tiles), layer.outputs, Layer::Literal, /*isBatched=*/true)
          .build(builder, tiles, transformFilters(builder, transforms, weight));
  ir::Value result = builder.split(interpolate(builder, transforms, products), 1, sizes);
  result = builder.permute(builder.split(result, 0, {builder.integer(side), builder.integer(side)}),
                           {2, 3, 0, 4, 1, 5});
  result = builder.merge(builder.merge(result, 3, 4), 1, 2);
  for (int dim : {1, 2})
    result = builder.head(result, dim, builder.plus(builder.size(image, dim), (2 * before[dim]) - 2));
  return result;
}

/// With `moreTiles` in each line than it needs, the rows of its products may fill their own tiles.
Candidate withSide(const Setting &setting, const Layer &layer, int64_t side, int64_t moreTiles) {
  auto tilesAlong = [&](int64_t count) { return divideUp(count == kDynamic ? kAssumedSize : count, side); };
  int64_t points = side + 2;
  int64_t tiles = tilesAlong(layer.windows.counts[0]) * (tilesAlong(layer.windows.counts[1]) + moreTiles);
  double all = elementsIn({layer.image.front(), tiles, points * points});
  double tileFloats = all * static_cast<double>(layer.inputs());
  double productFloats = all * static_cast<double>(layer.outputs);
  double share = static_cast<double>(side) / static_cast<double>(points);
  LayerCost cost = layer.paddingCost(setting.profile());
  for (double floats : {share * tileFloats, tileFloats})
    cost.compute(Work::Pointwise, floats * static_cast<double>(points) / 2, floats);
  cost += WeightProduct(setting,
                        {points * points, std::max<int64_t>(layer.image.front(), 1) * tiles, layer.inputs()},
                        layer.outputs, Layer::Literal, /*isBatched=*/true)
              .cost;
  double written = share * share * productFloats;
  cost.compute(Work::Matmul, written * static_cast<double>(points * points), written);
  cost.copy(setting.profile(), Copy::Transpose, written);
  double unshared =
      isStatic(layer.image) ? -elementsIn(layer.image) - written : (share * tileFloats) + written;
  cost.memory = kFloatBytes * (tileFloats + productFloats + unshared);
  return {cost, std::bind_front(buildWinograd, setting, layer, side, moreTiles), 6};
}

} // namespace

std::optional<Candidate> winograd(const Setting &setting, const Layer &layer) {
  const SlidingWindows &windows = layer.windows;
  if (!setting.options.fastMath || !layer.isDense() || layer.weight != Layer::Literal ||
      windows.kernel != Shape{3, 3} || product(windows.stride) > 1 || product(windows.dilation) > 1)
    return std::nullopt;
  std::vector<Candidate> all;
  for (int64_t side : {2, 4})
    for (int64_t moreTiles = 0; moreTiles < 4; ++moreTiles)
      all.push_back(withSide(setting, layer, side, moreTiles));
  return std::ranges::min(all, {}, [&](const Candidate &one) { return setting.rankOf(one.cost); });
}

} // namespace torch_layout
