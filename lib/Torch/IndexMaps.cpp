#include "torch-layout/Torch/Evaluate.h"
#include "torch-layout/Torch/Indexing.h"
#include "torch-layout/Torch/Movement.h"

#include <cmath>
#include <map>

namespace torch_layout::torch {

namespace {

IndexMap identityMap(const Shape &source) {
  IndexMap map{source};
  for (size_t dim = 0; dim < source.size(); ++dim)
    map.offsets.push_back(multiples(source[dim], strideOf(source, dim)));
  return map;
}

/// What the indices add to a position, summed over those of one shape. Empty unless all are constant and in
/// range.
std::map<Shape, Numbers> readTerms(Lookup &lookup, ir::Operation op) {
  std::optional<Indexing> indexing = lookup.rowOf(op) != nullptr && !lookup.rowOf(op)->has(Arg::Values)
                                         ? readIndexing(lookup, op)
                                         : std::nullopt;
  if (!indexing || indexing->picked != shapeOf(op.result()))
    return {};
  Shape source = shapeOf(op.operand(0));
  std::map<Shape, Numbers> terms;
  for (size_t dim = 0; dim < source.size(); ++dim) {
    Shape whole = multiples(indexing->indices[dim] ? 0 : source[dim], 1);
    std::optional<Numbers> index =
        whole.empty() ? evaluate(lookup, indexing->indices[dim]) : Numbers{{}, {whole.begin(), whole.end()}};
    if (!index)
      return {};
    const Shape &shape = indexing->aligned[dim];
    Numbers &term = terms.try_emplace(shape, shape, std::vector<double>(index->values.size())).first->second;
    auto size = static_cast<double>(source[dim]);
    for (size_t at = 0; at < term.values.size(); ++at) {
      double entry = index->values[at] < 0 ? index->values[at] + size : index->values[at];
      if (entry < 0 || entry >= size)
        return {};
      term.values[at] += entry * static_cast<double>(strideOf(source, dim));
    }
  }
  return terms;
}

std::optional<IndexMap> fromIndices(Lookup &lookup, ir::Operation op, const Shape &source,
                                    const Shape &result) {
  std::map<Shape, Numbers> terms = readTerms(lookup, op);
  IndexMap map{source};
  for (int64_t size : result)
    map.offsets.emplace_back(size, 0);
  for (const auto &[shape, term] : terms) {
    Shape values(term.values.begin(), term.values.end());
    Shape sums{values[0]};
    map.base += values[0];
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      Shape offsets = mapped(multiples(shape[dim], strideOf(shape, dim)),
                             [&](int64_t at) { return values[at] - values[0]; });
      std::ranges::transform(offsets, map.offsets[dim], map.offsets[dim].begin(), std::plus());
      sums = allSums(sums, offsets);
    }
    if (sums != values)
      return std::nullopt;
  }
  return terms.empty() ? std::nullopt : std::optional(std::move(map));
}

/// Nothing unless each is in [least, kMaxEvaluated], and there are `count` of them.
std::optional<Shape> smallInts(std::optional<Shape> values, size_t count, int64_t least) {
  auto isSmall = [&](int64_t value) { return value >= least && value <= kMaxEvaluated; };
  return values && values->size() == count && std::ranges::all_of(*values, isSmall) ? std::move(values)
                                                                                    : std::nullopt;
}

std::optional<Shape> scalars(ir::Operation op, int first, int count, int64_t least) {
  auto read = [&](int index) { return constantInt(op.operand(index)).value_or(INT64_MIN); };
  return smallInts(mapped(range(first, first + count), read), count, least);
}

/// In PyTorch a view keeps its source's memory, and most ops keep the order of their operand's.
bool isSurelyContiguous(Lookup &lookup, ir::Value tensor) {
  ir::Operation last = producerBeforeReshapes(lookup, tensor);
  if (const Row *row = last ? lookup.rowOf(last) : nullptr;
      row != nullptr && (row->kind == Kind::Along || row->kind == Kind::Broadcast || !row->hasRule()))
    return false;
  OpSet seen;
  for (std::vector<ir::Value> open{tensor}; !open.empty();) {
    ir::Operation op = open.back().definingOp();
    open.pop_back();
    if (!op || lookup.is(op, Kind::Matmul) || !seen.insert(op.key()).second)
      continue;
    if (lookup.is(op, Kind::Permute))
      return false;
    std::ranges::copy(op.operands(), std::back_inserter(open));
  }
  return true;
}

std::optional<IndexMap> fromStrides(Lookup &lookup, ir::Operation op, const Shape &source,
                                    const Shape &result) {
  std::optional<Shape> strides = smallInts(lookup.constantInts(op.operand(2)), result.size(), 0);
  std::optional<Shape> offset = isNone(op.operand(3)) ? Shape{0} : scalars(op, 3, 1, 0);
  if (!strides || !offset || !isSurelyContiguous(lookup, op.operand(0)))
    return std::nullopt;
  IndexMap map{source, offset->front()};
  for (size_t dim = 0; dim < result.size(); ++dim)
    map.offsets.push_back(multiples(result[dim], (*strides)[dim]));
  return map;
}

std::optional<IndexMap> fromUnfold(ir::Operation op, const Shape &source) {
  std::optional<int> dim = axisOperand(op, 1, static_cast<int>(source.size()));
  std::optional<Shape> window = scalars(op, 2, 2, 1);
  if (!dim || !window || (*window)[0] > source[*dim])
    return std::nullopt;
  IndexMap map = identityMap(source);
  int64_t stride = strideOf(source, *dim);
  map.offsets[*dim] = multiples(((source[*dim] - (*window)[0]) / (*window)[1]) + 1, (*window)[1] * stride);
  map.offsets.push_back(multiples((*window)[0], stride));
  return map;
}

std::optional<IndexMap> fromDiagonal(ir::Operation op, const Shape &source) {
  std::optional<Shape> offset = scalars(op, 1, 1, -kMaxEvaluated);
  std::optional<int> rows = axisOperand(op, 2, static_cast<int>(source.size()));
  std::optional<int> columns = axisOperand(op, 3, static_cast<int>(source.size()));
  if (!offset || !rows || !columns || rows == columns)
    return std::nullopt;
  int64_t row = std::max<int64_t>(-offset->front(), 0);
  int64_t column = std::max<int64_t>(offset->front(), 0);
  IndexMap map = identityMap(source);
  map.base = (row * strideOf(source, *rows)) + (column * strideOf(source, *columns));
  map.offsets.erase(map.offsets.begin() + std::max(*rows, *columns));
  map.offsets.erase(map.offsets.begin() + std::min(*rows, *columns));
  map.offsets.push_back(
      multiples(std::max<int64_t>(std::min(source[*rows] - row, source[*columns] - column), 0),
                strideOf(source, *rows) + strideOf(source, *columns)));
  return map;
}

/// Without padding; see `padFirst`.
std::optional<IndexMap> fromIm2col(Lookup &lookup, ir::Operation op, const Shape &source) {
  auto pair = [&](int operand) { return smallInts(lookup.constantInts(op.operand(operand)), 2, 1); };
  std::optional<Shape> kernel = pair(1);
  std::optional<Shape> dilation = pair(2);
  std::optional<Shape> stride = pair(4);
  if (!kernel || !dilation || !stride || lookup.constantInts(op.operand(3)) != Shape{0, 0} ||
      source.size() < 3)
    return std::nullopt;
  IndexMap map = identityMap(source);
  map.offsets.resize(source.size() - 2);
  Shape windows{0};
  for (size_t at = 0; at < 2; ++at) {
    size_t dim = source.size() - 2 + at;
    int64_t room = source[dim] - 1 - ((*dilation)[at] * ((*kernel)[at] - 1));
    if (room < 0 || multiply(std::ssize(map.offsets.back()), (*kernel)[at]) > kMaxEvaluated ||
        multiply(std::ssize(windows), room + 1) > kMaxEvaluated)
      return std::nullopt;
    map.offsets.back() =
        allSums(map.offsets.back(), multiples((*kernel)[at], (*dilation)[at] * strideOf(source, dim)));
    windows = allSums(windows, multiples((room / (*stride)[at]) + 1, (*stride)[at] * strideOf(source, dim)));
  }
  map.offsets.push_back(std::move(windows));
  return map;
}

/// It takes whole factors only, for which PyTorch and every lowering agree on the nearest pixel.
std::optional<IndexMap> fromNearest(Lookup &lookup, ir::Operation op, const Shape &source,
                                    const Shape &result) {
  if (source.size() != result.size() || source.size() < 3 || source[0] != result[0] || source[1] != result[1])
    return std::nullopt;
  for (ir::Value operand : op.operands()) {
    bool isOtherMode = operand.type().str() == "!torch.str" && constantString(operand) != "nearest";
    for (ir::Value item : lookup.listItems(operand).value_or(std::vector{operand}))
      if (double scale = constantNumber(item).value_or(0); scale != std::floor(scale) || isOtherMode)
        return std::nullopt;
  }
  IndexMap map{source};
  for (size_t dim = 0; dim < source.size(); ++dim) {
    if (result[dim] % source[dim] != 0)
      return std::nullopt;
    map.offsets.push_back(multiples(result[dim], 1));
    for (int64_t &offset : map.offsets.back())
      offset = offset / (result[dim] / source[dim]) * strideOf(source, dim);
  }
  return map;
}

std::optional<IndexMap> fromEdgePad(Lookup &lookup, ir::Operation op, const Shape &source,
                                    std::string_view mode) {
  std::optional<Shape> pads = lookup.constantInts(op.operand(1));
  pads = smallInts(pads, pads ? pads->size() / 2 * 2 : 0, 0);
  if (!pads || pads->size() > 2 * source.size() ||
      (mode != "reflect" && mode != "replicate" && mode != "circular"))
    return std::nullopt;
  IndexMap map = identityMap(source);
  for (size_t pair = 0; pair < pads->size() / 2; ++pair) {
    size_t dim = source.size() - 1 - pair;
    int64_t last = source[dim] - 1;
    map.offsets[dim].clear();
    for (int64_t at = -(*pads)[2 * pair]; at <= last + (*pads)[(2 * pair) + 1]; ++at) {
      int64_t entry =
          mode == "reflect" ? last - std::abs(last - std::abs(at)) : std::clamp<int64_t>(at, 0, last);
      if (mode == "circular")
        entry = (at + source[dim]) % source[dim];
      if (entry < 0)
        return std::nullopt;
      map.offsets[dim].push_back(entry * strideOf(source, dim));
    }
  }
  return map;
}

std::optional<IndexMap> fromAnyOp(Lookup &lookup, ir::Operation op, const Row &row, const Shape &source,
                                  const Shape &result) {
  switch (row.variant) {
  case Variant::AsStrided:
    return fromStrides(lookup, op, source, result);
  case Variant::Unfold:
    return fromUnfold(op, source);
  case Variant::Diagonal:
    return fromDiagonal(op, source);
  case Variant::Im2col:
    return fromIm2col(lookup, op, source);
  case Variant::NearestResize:
    return fromNearest(lookup, op, source, result);
  case Variant::ReflectionPad:
    return fromEdgePad(lookup, op, source, "reflect");
  case Variant::ReplicationPad:
    return fromEdgePad(lookup, op, source, "replicate");
  default:
    return row.has(Arg::ConstantMode) ? fromEdgePad(lookup, op, source, constantString(op.operand(2)))
                                      : fromIndices(lookup, op, source, result);
  }
}

/// Whether the op's first operand and its result are static, of one dtype, and short enough to list.
bool isListable(Lookup &lookup, ir::Operation op) {
  auto isShort = [&](ir::Value tensor) {
    const TensorType *type = lookup.tensorType(tensor);
    return type != nullptr && !type->quantized && isStatic(type->shape) &&
           std::ranges::all_of(type->shape, [](int64_t size) { return size <= kMaxEvaluated; });
  };
  const Row *row = lookup.rowOf(op);
  return row != nullptr && row->copy && op.operandCount() > 1 && op.resultCount() == 1 &&
         isShort(op.operand(0)) && isShort(op.result()) &&
         op.operand(0).type().tensorDtype() == op.result().type().tensorDtype();
}

ir::Value buildSlice(Builder &builder, ir::Value tensor, int dim, Progression slice) {
  int64_t last = slice.first + ((slice.count - 1) * slice.step);
  tensor = builder.slice(tensor, dim, std::min(slice.first, last), std::max(slice.first, last) + 1,
                         std::max<int64_t>(std::abs(slice.step), 1));
  Shape shape = shapeOf(tensor);
  shape[dim] = slice.count;
  if (slice.step == 0)
    return builder.broadcast(tensor, shape);
  return slice.step > 0 ? tensor : builder.flip(tensor, {dim});
}

} // namespace

std::optional<IndexMap> readIndexMap(Lookup &lookup, ir::Operation op) {
  if (!isListable(lookup, op))
    return std::nullopt;
  Shape result = shapeOf(op.result());
  std::optional<IndexMap> map = fromAnyOp(lookup, op, *lookup.rowOf(op), shapeOf(op.operand(0)), result);
  bool fits = map && std::ranges::equal(map->offsets, result, {},
                                        [](const Shape &offsets) { return std::ssize(offsets); });
  return fits ? std::move(map) : std::nullopt;
}

Shape readPositions(Lookup &lookup, ir::Operation op) {
  if (!isListable(lookup, op) || product(shapeOf(op.result())) > kMaxEvaluated)
    return {};
  Shape positions;
  for (const auto &[shape, term] : readTerms(lookup, op)) {
    std::vector<double> values = term.broadcastTo(shapeOf(op.result())).values;
    positions.resize(values.size());
    for (size_t at = 0; at < values.size(); ++at)
      positions[at] += static_cast<int64_t>(values[at]);
  }
  return positions;
}

ir::Value padFirst(Lookup &lookup, Builder &builder, ir::Operation op) {
  bool isIm2col = lookup.is(op, Variant::Im2col) && isListable(lookup, op);
  std::optional<Shape> pads = isIm2col ? smallInts(lookup.constantInts(op.operand(3)), 2, 0) : std::nullopt;
  int rank = pads ? rankOf(op.operand(0)) : 0;
  if (!pads || *pads == Shape{0, 0} || rank < 3)
    return {};
  std::vector<ir::Value> operands = op.operands();
  Shape shape = shapeOf(operands[0]);
  shape[rank - 2] += 2 * (*pads)[0];
  shape[rank - 1] += 2 * (*pads)[1];
  operands[0] =
      builder.op("aten.constant_pad_nd",
                 {operands[0], builder.intList(Shape{(*pads)[1], (*pads)[1], (*pads)[0], (*pads)[0]}),
                  builder.integer(0)},
                 builder.reshaped(operands[0], shape));
  operands[3] = builder.intList(Shape{0, 0});
  return builder.op("aten.im2col", operands, op.result().type());
}

ir::Value buildPicking(Builder &builder, ir::Value source, const Picking &picking, const Shape &shape) {
  ir::Value tensor = picking.picks.empty() ? source : builder.view(source, picking.source);
  for (const Picks &picks : picking.picks) {
    std::vector<ir::Value> slices =
        mapped(picks.slices, std::bind_front(buildSlice, std::ref(builder), tensor, picks.dim));
    tensor = slices.empty()
                 ? builder.indexSelect(tensor, picks.dim,
                                       builder.integers({std::ssize(picks.entries)}, picks.entries))
                 : builder.cat(slices, picks.dim);
  }
  if (!picking.permutation.isIdentity())
    tensor = builder.permute(builder.view(tensor, picking.split), picking.permutation);
  if (picking.sparse != picking.full)
    tensor = builder.broadcast(builder.view(tensor, picking.sparse), picking.full);
  return builder.view(tensor, shape);
}

ir::Value buildIndex(Builder &builder, ir::Value source, const IndexMap &map) {
  // For each dimension of the source, the shape and the entries of its index.
  std::vector<std::pair<Shape, Shape>> indices;
  for (size_t dim = 0; dim < map.source.size(); ++dim) {
    auto entryOf = [&](int64_t offset) { return offset / strideOf(map.source, dim) % map.source[dim]; };
    auto &[shape, entries] = indices.emplace_back(Shape(), Shape{entryOf(map.base)});
    for (const Shape &offsets : map.offsets) {
      bool steps = std::ranges::any_of(offsets, entryOf);
      shape.push_back(steps ? std::ssize(offsets) : 1);
      if (product(shape) > kMaxEvaluated || std::ranges::min(offsets) < 0)
        return {};
      entries = steps ? allSums(entries, mapped(offsets, entryOf)) : entries;
    }
    if (std::ranges::max(entries) >= map.source[dim])
      return {};
  }
  auto literal = [&](const auto &index) { return builder.integers(index.first, index.second); };
  return builder.index(source, mapped(indices, literal), mapped(map.offsets, std::ranges::ssize));
}

} // namespace torch_layout::torch
