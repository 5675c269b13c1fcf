// Rewrites a 3×3 convolution by Winograd's F(4×4, 3×3) or F(2×2, 3×3), with a quarter or four ninths of the
// multiplications. It rounds more, and a NaN or an infinity spreads over its tile. A large image is taken in
// bands. When: `fast_math` is on, and the layer has no groups, a stride and a dilation of 1, and a weight
// that can be read.
#include "torch-layout/Spellings/WeightProduct.h"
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

struct Tiles {
  int64_t side;
  /// With so many more in each line than it needs, the rows of its products may fill their own tiles.
  int64_t more;
  /// The lines of tiles are taken in so many bands, so that few exist at a time.
  int64_t bands;

  int64_t along(int64_t pixels) const { return divideUp(pixels == kDynamic ? kAssumedSize : pixels, side); }
  int64_t linesInBand(const Layer &layer) const { return divideUp(along(layer.windows.counts[0]), bands); }
};

ir::Value convolveTiles(const Setting &setting, const Transforms &transforms, Builder &builder,
                        ir::Value padded, ir::Value filters) {
  ir::Value tiles = transformTiles(builder, transforms, padded, 1, 0);
  tiles = builder.merge(transformTiles(builder, transforms, tiles, 3, 1), 0, 1);
  int64_t outputs = shapeOf(filters)[1];
  std::vector<ir::Value> sizes = mapped(range(1, 4), [&](int dim) { return builder.size(tiles, dim); });
  sizes.push_back(builder.integer(outputs));
  tiles = builder.merge(tiles, shapeOf(padded).front() == kDynamic ? 2 : 1, 3);
  ir::Value products = WeightProduct(setting, shapeOf(tiles), outputs, Layer::Literal, /*isBatched=*/true)
                           .build(builder, tiles, filters);
  ir::Value result = builder.split(interpolate(builder, transforms, products), 1, sizes);
  ir::Value side = builder.integer(transforms.side);
  result = builder.permute(builder.split(result, 0, {side, side}), {2, 3, 0, 4, 1, 5});
  return builder.merge(builder.merge(result, 3, 4), 1, 2);
}

ir::Value buildWinograd(const Setting &setting, const Layer &layer, Tiles tiles, Builder &builder,
                        ir::Value image, ir::Value weight) {
  Transforms transforms(tiles.side);
  auto [before, after] = layer.windows.pads(layer.image);
  for (int dim : {1, 2}) {
    int64_t count = layer.windows.counts[dim - 1];
    after[dim] += count == kDynamic ? tiles.side - 1 : (tiles.along(count) * tiles.side) - count;
  }
  after[2] += tiles.more * tiles.side;
  ir::Value padded = builder.pad(image, before, after, builder.real(0));
  ir::Value filters = transformFilters(builder, transforms, weight);
  std::vector<ir::Value> bands;
  int64_t step = tiles.linesInBand(layer) * tiles.side;
  for (int64_t first = 0; tiles.bands > 1 && first < layer.windows.counts[0]; first += step) {
    ir::Value band = builder.slice(padded, 1, first, std::min(first + step + 2, shapeOf(padded)[1]));
    bands.push_back(convolveTiles(setting, transforms, builder, band, filters));
  }
  ir::Value result =
      bands.empty() ? convolveTiles(setting, transforms, builder, padded, filters) : builder.cat(bands, 1);
  for (int dim : {1, 2})
    result = builder.head(result, dim, builder.plus(builder.size(image, dim), (2 * before[dim]) - 2));
  return result;
}

Candidate withTiles(const Setting &setting, const Layer &layer, Tiles tiles) {
  int64_t points = tiles.side + 2;
  int64_t count = tiles.linesInBand(layer) * (tiles.along(layer.windows.counts[1]) + tiles.more);
  double all = elementsIn({layer.image.front(), count, points * points});
  double tileFloats = all * static_cast<double>(layer.inputs());
  double productFloats = all * static_cast<double>(layer.outputs);
  double share = static_cast<double>(tiles.side) / static_cast<double>(points);
  double written = share * share * productFloats;
  Shape left{points * points, std::max<int64_t>(layer.image.front(), 1) * count, layer.inputs()};
  LayerCost band = WeightProduct(setting, left, layer.outputs, Layer::Literal, /*isBatched=*/true).cost;
  for (double floats : {share * tileFloats, tileFloats})
    band.compute(Work::Pointwise, floats * static_cast<double>(points) / 2, floats);
  band.compute(Work::Matmul, written * static_cast<double>(points * points), written);
  band.copy(setting.profile(), Copy::Transpose, written);
  LayerCost cost = layer.paddingCost(setting.profile());
  for (int64_t index = 0; index < tiles.bands; ++index)
    cost += band;

  // IREE puts a tensor in the first gap that fits it, so each that is larger than those before it adds up.
  double held = (share * tileFloats) + tileFloats + productFloats;
  double padded = cost.memory / kFloatBytes;
  if (!isStatic(layer.image))
    held += written;
  else if (tiles.bands > 1)
    held += padded + written;
  else
    held += padded - written -
            (productFloats <= elementsIn(layer.image) + padded + (share * tileFloats) ? productFloats : 0);
  cost.memory = kFloatBytes * held;
  return {cost, std::bind_front(buildWinograd, setting, layer, tiles), 6};
}

} // namespace

std::optional<Candidate> winograd(const Setting &setting, const Layer &layer) {
  const SlidingWindows &windows = layer.windows;
  if (!setting.options.fastMath || !layer.isDense() || layer.weight != Layer::Literal ||
      windows.kernel != Shape{3, 3} || product(windows.stride) > 1 || product(windows.dilation) > 1)
    return std::nullopt;
  std::vector<Candidate> all;
  for (int64_t bands = 1; bands <= (isStatic(layer.image) ? kMostBands : 1); ++bands)
    for (int64_t side : {2, 4})
      for (int64_t more = 0; more < 4; ++more)
        all.push_back(withTiles(setting, layer, {side, more, bands}));
  // The bound counts a layer's image and its pad, which as written are often one tensor.
  double preferred = std::max(setting.memory / 2, kSmallMemory);
  return std::ranges::min(all, {}, [&](const Candidate &one) {
    return std::pair(one.cost.memory > preferred, setting.rankOf(one.cost));
  });
}

} // namespace torch_layout
