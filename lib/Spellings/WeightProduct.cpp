#include "torch-layout/Spellings/WeightProduct.h"

#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/DirectOps.h"
#include "torch-layout/Torch/Floats.h"

#include <bit>
#include <numeric>

namespace torch_layout {

namespace {

/// Reading it again costs this share of the first time, since some cache still has it.
constexpr double kRereadShare = 0.3;
constexpr int64_t kMostRowsAtOnce = 64;

/// IREE hands out rows in lots of a power of two, or of a divisor that is at least half as large. It takes up
/// to 64 at once only if the loop around them, of `outer` steps, gives it more than 8 lots of its own.
Tiling rowTiling(int64_t rows, int64_t tile, int64_t outer) {
  int64_t nearTile = std::max<int64_t>(tile - 1, 1);
  bool isOneLot = rows <= 2 * tile || (rows <= kMostRowsAtOnce && outer > 8 &&
                                       !std::has_single_bit(static_cast<uint64_t>(outer)));
  bool staysWhole = rows % (4 * nearTile) == 0 || (isOneLot && rows % nearTile == 0) || rows < tile;
  return Tiling::exact(staysWhole ? rows : divideUp(rows, tile) * tile, tile);
}

/// Each lot of rows goes through the whole weight.
double lotsOf(int64_t rows, int64_t tile) {
  int64_t step = rows % tile == 0 ? std::gcd(rows, 2 * tile) : 1;
  int64_t lot = std::max(std::min(rows, kMostRowsAtOnce) / step * step, step);
  while (rows % lot != 0)
    lot -= step;
  return static_cast<double>(rows) / static_cast<double>(lot);
}

/// The effort for the rows of a plain matmul, whose ragged rows will be split off.
double plainRowEffort(const Shape &leading, double rows, int64_t tile) {
  return isStatic(leading) ? Tiling::padded(product(leading), tile).effort
                           : rows * Tiling::exact(kDynamic, tile).effort / kAssumedSize;
}

bool isRagged(int64_t rows, int64_t tile, bool needsWholeTiles) {
  return needsWholeTiles ? rows % tile != 0 : Tiling::padded(rows, tile).size > rows;
}

} // namespace

WeightProduct::WeightProduct(const Setting &setting, const Shape &left, int64_t columns, Layer::Weight weight,
                             bool isBatched) {
  const Profile &profile = setting.profile();
  int64_t tileRows = setting.tileRows();
  auto depth = static_cast<double>(left.back());
  double batch = isBatched ? static_cast<double>(left.front()) : 1;
  Shape leading(left.begin() + (isBatched ? 1 : 0), left.end() - 1);
  double rows = elementsIn(leading.size() == 1 ? withLeadingOnes(leading, 2) : leading);
  double weights = batch * depth * static_cast<double>(columns);
  double written = batch * rows * static_cast<double>(columns);

  double rowEffort = plainRowEffort(leading, rows, tileRows);
  cost.compute(Work::Matmul, batch * depth * rowEffort * Tiling::padded(columns, profile.lanes).effort,
               written);
  bool fits = kFloatBytes * weights / batch <= static_cast<double>(profile.cacheBytes);
  cost.work[Work::WeightByte] += kFloatBytes * weights * (fits ? 1 : std::max(rows / kRowsPerPass, 1.0));
  if (!setting.target().lowering.takesDirectOps || profile.rewritesOff.contains("matmul-by-panels") ||
      std::cmp_greater(left.size() + 2, setting.target().chip.maxRank.value_or(Order::kCapacity)))
    return;

  Tiling across = Tiling::padded(columns, profile.lanes);
  int64_t width = std::llround(static_cast<double>(across.size * profile.lanes) / across.effort);
  auto fixed = std::ranges::find(leading.rbegin(), leading.rend(), kDynamic).base();
  bool isDynamic = fixed == leading.end();
  int64_t fixedRows = isDynamic ? kAssumedSize : product({fixed, leading.end()});
  double rereadShare = fits ? 0 : kRereadShare;
  auto costFor = [&](Tiling down) {
    LayerCost packed;
    double share = rows / static_cast<double>(fixedRows);
    packed.compute(Work::PackedMatmul, batch * depth * share * across.effort * down.effort, written);
    double lots = isDynamic ? rows / static_cast<double>(tileRows) : share * lotsOf(down.size, tileRows);
    packed.work[Work::WeightByte] += kFloatBytes * weights * (1 + (rereadShare * (lots - 1)));
    if (isDynamic || down.size > fixedRows)
      packed.copy(profile, Copy::Pad, 2 * batch * rows * depth, 2);
    return weight == Layer::Variable ? packed.copy(profile, Copy::Transpose, weights) : packed;
  };
  // Within a dynamic batch IREE does not peel a last, partial tile off, but masks every tile.
  bool needsWholeTiles = fixed != leading.begin() && fixedRows > tileRows;
  Tiling down = needsWholeTiles
                    ? Tiling::exact(divideUp(fixedRows, tileRows) * tileRows, tileRows)
                    : rowTiling(fixedRows, tileRows, isBatched ? left.front() : across.size / width);
  for (int64_t more = 0; !fits && !isDynamic && more < 4; ++more)
    if (Tiling other = Tiling::exact((divideUp(fixedRows, tileRows) + more) * tileRows, tileRows);
        costFor(other).price(profile) < costFor(down).price(profile))
      down = other;
  // Merging rows is a fusion barrier between the matmul and a pad after it. Left apart, the innermost make up
  // a tile.
  bool merges = isDynamic || down.size > fixedRows || isRagged(leading.back(), tileRows, needsWholeTiles);

  LayerCost packed = costFor(down);
  if (packed.price(profile) >= cost.price(profile))
    return;
  cost = packed;
  paddedColumns = across.size;
  packedWidth = width;
  if (merges) {
    firstMerged = (isDynamic ? 0 : static_cast<int>(fixed - leading.begin())) + (isBatched ? 1 : 0);
    // Dynamic rows go in chunks of one tile, which need no mask.
    paddedRows = isDynamic ? tileRows : down.size;
  }
}

ir::Value WeightProduct::build(torch::Builder &builder, ir::Value left, ir::Value filters) const {
  using namespace torch;
  if (packedWidth == 0)
    return multiplyByRows(builder, left, filters);
  int columnDim = rankOf(filters) - 2;
  int64_t columns = shapeOf(filters)[columnDim];
  // IREE would fuse a permute that is left into the matmul, and so repeat it for each tile of rows.
  ir::Value packed =
      builder.split(padWeight(builder, filters, columnDim, paddedColumns - columns), columnDim,
                    {builder.integer(paddedColumns / packedWidth), builder.integer(packedWidth)});
  packed = builder.permute(packed, swapWithNext(columnDim + 3, columnDim + 1));

  ir::Value rows = firstMerged < 0 ? left : builder.merge(left, firstMerged, rankOf(left) - 2);
  int rowDim = rankOf(rows) - 2;
  auto multiplied = [&](ir::Value whole) {
    Shape shape = shapeOf(whole);
    shape.back() = paddedColumns;
    return buildDirectOp(builder, kPackedMatmul, {whole, packed}, shape);
  };
  auto marked = [&](ir::Value after, ir::Value before) {
    if (after != before)
      after.definingOp().setAttribute(kPadsRows, ir::Attribute::unit(after.type().context()));
    return after;
  };
  ir::Value count = builder.size(rows, rowDim);
  ir::Value result;
  if (std::optional<int64_t> known = constantInt(count)) {
    result = multiplied(marked(builder.pad(rows, rowDim, 0, std::max(paddedRows, *known) - *known), rows));
  } else {
    ir::Value chunk = builder.integer(paddedRows);
    ir::Value chunks = builder.quotient(builder.plus(count, paddedRows - 1), chunk);
    ir::Value missing = builder.op("aten.sub.int", {builder.times(chunks, chunk), count}, count.type());
    ir::Value zero = builder.integer(0);
    rows =
        marked(builder.op("aten.constant_pad_nd",
                          {rows, builder.intList({zero, zero, zero, missing}), builder.real(0)}, rows.type()),
               rows);
    result = builder.merge(multiplied(builder.split(rows, rowDim, {chunks, chunk})), rowDim, rowDim + 1);
  }
  result = builder.slice(marked(builder.head(result, rowDim, count), result), rowDim + 1, 0, columns);
  return builder.split(result, rowDim, mapped(range(rowDim, rankOf(left) - 1), [&](int dim) {
                         return builder.size(left, dim);
                       }));
}

} // namespace torch_layout
