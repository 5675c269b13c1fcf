// Readers for the ops whose dimensions can go in any order.
#include "torch-layout/Torch/Readers.h"

namespace torch_layout::torch {

namespace {

PortRule portWithout(int rank, const std::vector<int> &loops, Missing missing) {
  PortRule port{{}, missing, {}};
  for (int loop = 0, dim = 0; loop < rank; ++loop) {
    bool skipped = std::ranges::find(loops, loop) != loops.end();
    if (!skipped)
      port.axes.push_back({dim, loop});
    if (!skipped || missing == Missing::Unit)
      ++dim;
  }
  return port;
}

/// Whether `shape` has the dimensions that `port` describes, among `rank` loops.
bool fits(const PortRule &port, const Shape &shape, int rank) {
  if (port.missing != Missing::Unit)
    return port.missing == Missing::OwnLayout || port.axes.size() == shape.size();
  if (std::ssize(shape) != rank)
    return false;
  for (int dim = 0; dim < rank; ++dim)
    if (!port.runsOver(dim) && shape[dim] != 1)
      return false;
  return true;
}

/// The loops that the op works along. Empty means all of them.
std::optional<std::vector<int>> readAxes(const Subject &subject, int rank) {
  if (subject.row.kind == Kind::Channel)
    return rank >= 2 ? std::optional(std::vector{1}) : std::nullopt;
  ir::Value single = subject.operand(Arg::Dim);
  ir::Value operand = single ? single : subject.operand(Arg::DimList);
  if (!operand || isNone(operand))
    return std::vector<int>();
  std::optional<std::vector<int64_t>> values = subject.lookup.constantInts(operand);
  if (std::optional<int64_t> value = constantInt(operand))
    values = std::vector{*value};
  if (!values)
    return std::nullopt;
  std::vector<int> axes;
  for (int64_t value : *values) {
    std::optional<int> axis = wrapAxis(value, rank);
    if (!axis || (subject.row.kind == Kind::Reduce && std::ranges::find(axes, *axis) != axes.end()))
      return std::nullopt;
    axes.push_back(*axis);
  }
  return axes;
}

Freedom axisFreedom(const Subject &subject) {
  const std::vector<ir::Value> &results = subject.reading.results;
  bool indicesUnused = subject.row.kind == Kind::Reduce && results.size() == 2 && !results[1].isUsed();
  return subject.row.axis == Freedom::Whole && indicesUnused ? Freedom::Together : subject.row.axis;
}

bool vectorsFitChannels(const Subject &subject) {
  if (subject.row.kind != Kind::Channel)
    return true;
  int64_t channels = subject.operandType(0).shape[1];
  for (size_t index = 1; index < subject.reading.operands.size(); ++index)
    if (int64_t size = product(subject.operandType(index).shape);
        size > 1 && channels != kDynamic && size != channels)
      return false;
  return true;
}

bool isWideFloat(ir::Value tensor) {
  ir::Type dtype = tensor.type().tensorDtype();
  return dtype.isFloat() && dtype.bitWidth() >= 16;
}

} // namespace

PortRule fullPort(int rank) { return portWithout(rank, {}, Missing::Unit); }

std::optional<PortRule> broadcastPort(const Shape &shape, const Shape &full) {
  if (shape.size() > full.size())
    return std::nullopt;
  // A tensor of rank 0 stays one, since it promotes types as a scalar does.
  PortRule port{{}, shape.empty() ? Missing::Dropped : Missing::Unit, {}};
  int offset = static_cast<int>(full.size() - shape.size());
  port.axes.reserve(shape.size());
  for (int dim = 0; dim < std::ssize(shape); ++dim)
    if (shape[dim] != 1 || full[offset + dim] == 1)
      port.axes.push_back({dim, offset + dim});
  return port;
}

bool readPointwise(const Subject &subject) {
  Reading &reading = subject.reading;
  const Shape &shape = subject.resultType().shape;
  reading.rule.behaviour = Behaviour::Pointwise;
  for (int64_t size : shape)
    reading.rule.loops.push_back({.size = size == 1 ? 1 : kDynamic});
  for (size_t index = 0; index < reading.operands.size(); ++index) {
    std::optional<PortRule> port = broadcastPort(subject.operandType(index).shape, shape);
    if (!port)
      return false;
    reading.rule.operands.push_back(std::move(*port));
  }
  for (size_t index = 0; index < reading.results.size(); ++index) {
    if (subject.resultType(index).shape != shape)
      return false;
    reading.rule.results.push_back(fullPort(subject.resultType().rank()));
  }
  return !reading.operands.empty();
}

bool readAxisOp(const Subject &subject) {
  Reading &reading = subject.reading;
  Rule &rule = reading.rule;
  Kind kind = subject.row.kind;
  int rank = subject.operandType(0).rank() + (subject.argOf(0) == Arg::Slices ? 1 : 0);
  std::optional<std::vector<int>> axes = readAxes(subject, rank);
  ir::Value keepOperand = subject.operand(Arg::KeepDim);
  std::optional<int64_t> keepDims = keepOperand ? constantInt(keepOperand) : 0;
  // With no axis, an op that tells positions apart works on the flattened tensor.
  if (!axes || !keepDims || (axes->empty() && (kind != Kind::Reduce || subject.row.axis == Freedom::Whole)))
    return false;
  reading.axes = *axes;
  for (int loop = 0; reading.axes.empty() && loop < rank; ++loop)
    axes->push_back(loop);

  rule.loops.resize(rank, kind == Kind::Gather ? Loop{.freedom = Freedom::Whole, .sameSize = false} : Loop{});
  for (int loop : *axes)
    rule.loops[loop] = {.freedom = reading.axes.empty() ? Freedom::Free : axisFreedom(subject),
                        .sameSize = subject.row.axis != Freedom::Whole};
  if (kind == Kind::Channel)
    rule.secondLoop = 1;
  if (!vectorsFitChannels(subject))
    return false;

  auto addPort = [&](std::vector<PortRule> &ports, Arg arg, const Shape &shape) {
    if (arg == Arg::OwnLayout || (isOptionalTensor(arg) && product(shape) == 1))
      ports.push_back({{}, Missing::OwnLayout});
    else if (isOptionalTensor(arg))
      ports.push_back({{{0, axes->front()}}, Missing::Dropped, {}});
    else if (arg == Arg::Tensor || arg == Arg::Tensors)
      ports.push_back(fullPort(rank));
    else
      ports.push_back(
          portWithout(rank, *axes, arg == Arg::Reduced && *keepDims != 0 ? Missing::Unit : Missing::Dropped));
    return fits(ports.back(), shape, rank);
  };
  for (size_t index = 0; index < reading.operands.size(); ++index)
    if (!addPort(rule.operands, subject.argOf(index), subject.operandType(index).shape))
      return false;
  const std::vector<Arg> &args = subject.row.results;
  for (size_t index = 0; index < reading.results.size(); ++index)
    if (!addPort(rule.results, args[std::min(index, args.size() - 1)], subject.resultType(index).shape))
      return false;
  return true;
}

/// The indices may come in any order. The features stay innermost, where each row is read in one piece.
bool readEmbedding(const Subject &subject) {
  const Shape &table = subject.operandType(0).shape;
  Shape rows = subject.operandType(1).shape;
  if (table.size() != 2 || table[1] < 2)
    return false;
  int rank = static_cast<int>(rows.size());
  rows.push_back(table[1]);
  Rule &rule = subject.reading.rule;
  rule.loops.resize(rank);
  rule.loops.push_back({.freedom = Freedom::Whole, .isAxis = true});
  rule.axisDims = {-1};
  rule.operands = {{{}, Missing::OwnLayout}, {fullPort(rank).axes, Missing::Dropped}};
  rule.results = {fullPort(rank + 1)};
  return subject.resultType().shape == rows;
}

bool readPad(const Subject &subject) {
  int rank = subject.operandType(0).rank();
  std::optional<std::vector<ir::Value>> pads = subject.lookup.listItems(subject.operand(Arg::Pads));
  if (!pads || pads->size() % 2 != 0 || std::ssize(*pads) / 2 > rank || subject.resultType().rank() != rank)
    return false;
  Reading &reading = subject.reading;
  reading.rule.loops.resize(rank);
  // Pads come in pairs, from the last dimension backwards.
  for (size_t pair = 0; pair < pads->size() / 2; ++pair) {
    if (constantInt((*pads)[2 * pair]) == 0 && constantInt((*pads)[(2 * pair) + 1]) == 0)
      continue;
    reading.axes.push_back(rank - 1 - static_cast<int>(pair));
    reading.rule.loops[reading.axes.back()] = {.freedom = Freedom::Whole, .sameSize = false};
  }
  reading.rule.operands = reading.rule.results = {fullPort(rank)};
  return true;
}

bool readBroadcast(const Subject &subject) {
  const Shape &shape = subject.resultType().shape;
  std::optional<std::vector<ir::Value>> sizes = subject.lookup.listItems(subject.operand(Arg::Sizes));
  if (!sizes || sizes->size() != shape.size())
    return false;
  Reading &reading = subject.reading;
  reading.rule.behaviour = Behaviour::Broadcast;
  reading.rule.results = {fullPort(subject.resultType().rank())};
  if (!reading.operands.empty()) {
    std::optional<PortRule> port = broadcastPort(subject.operandType(0).shape, shape);
    if (!port)
      return false;
    reading.rule.operands = {*port};
  }
  // A size that is given at run time is passed on as it is, so its dimension stays in one piece.
  for (int dim = 0; dim < std::ssize(shape); ++dim) {
    bool given = shape[dim] == kDynamic && constantInt((*sizes)[dim]) != -1;
    bool shared = !reading.operands.empty() && reading.rule.operands.front().runsOver(dim);
    if (shape[dim] == kDynamic && !given && !shared)
      return false;
    if (given)
      reading.axes.push_back(dim);
    reading.rule.loops.push_back(
        {.freedom = given ? Freedom::Whole : Freedom::Free, .size = shape[dim], .sameSize = false});
  }
  return true;
}

bool readRepeat(const Subject &subject) {
  const Shape &from = subject.operandType(0).shape;
  int rank = subject.resultType().rank();
  int offset = rank - static_cast<int>(from.size());
  bool interleaves = static_cast<bool>(subject.operand(Arg::Count));
  std::optional<Shape> counts;
  if (interleaves) {
    std::optional<std::vector<int>> axes = readAxes(subject, rank);
    if (axes && axes->size() == 1) {
      counts = Shape(rank, 1);
      (*counts)[axes->front()] = constantInt(subject.operand(Arg::Count)).value_or(0);
    }
  } else {
    counts = subject.lookup.constantInts(subject.operand(Arg::Sizes));
  }
  if (!counts || offset < 0 || std::ssize(*counts) > rank ||
      std::ranges::any_of(*counts, [](int64_t count) { return count < 1; }))
    return false;
  counts->insert(counts->begin(), rank - counts->size(), 1);

  // It is a broadcast along a new loop, which the result merges with the old one.
  Rule &rule = subject.reading.rule;
  rule.behaviour = Behaviour::Broadcast;
  rule.operands.resize(1);
  rule.results.resize(1);
  auto addLoop = [&](int dim, int64_t size) {
    rule.results.front().axes.push_back({dim, static_cast<int>(rule.loops.size())});
    rule.loops.push_back({.size = size});
  };
  for (int dim = 0; dim < rank; ++dim) {
    int64_t count = (*counts)[dim];
    if (dim < offset || (count > 1 && !interleaves))
      addLoop(dim, count);
    if (dim >= offset) {
      rule.operands.front().axes.push_back({dim - offset, static_cast<int>(rule.loops.size())});
      addLoop(dim, from[dim - offset]);
    }
    if (dim >= offset && count > 1 && interleaves)
      addLoop(dim, count);
  }
  return true;
}

bool readNorm(const Subject &subject) {
  Reading &reading = subject.reading;
  const TensorType &type = subject.operandType(0);
  std::optional<std::vector<ir::Value>> trailing = subject.lookup.listItems(subject.operand(Arg::Sizes));
  if (!trailing || trailing->empty() || std::ssize(*trailing) > type.rank() ||
      subject.resultType().shape != type.shape || !std::ranges::all_of(reading.operands, isWideFloat) ||
      !std::ranges::all_of(reading.results, isWideFloat))
    return false;
  Shape normalised(type.shape.end() - std::ssize(*trailing), type.shape.end());
  for (int loop = type.rank() - static_cast<int>(normalised.size()); loop < type.rank(); ++loop)
    reading.axes.push_back(loop);

  reading.rule.loops.resize(type.rank());
  reading.rule.operands = reading.rule.results = {fullPort(type.rank())};
  for (size_t index = 1; index < reading.operands.size(); ++index) {
    if (subject.operandType(index).shape != normalised)
      return false;
    reading.rule.operands.push_back(broadcastPort(normalised, type.shape).value_or(PortRule()));
  }
  for (size_t index = 1; index < reading.results.size(); ++index) {
    reading.rule.results.push_back(portWithout(type.rank(), reading.axes, Missing::Unit));
    if (!fits(reading.rule.results.back(), subject.resultType(index).shape, type.rank()))
      return false;
  }
  return true;
}

} // namespace torch_layout::torch
