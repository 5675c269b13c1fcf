#include "torch-layout/Layout/ChannelOrder.h"

#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Query.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout {

namespace {

constexpr int kMaxConstantDepth = 32;

/// The loop that makes up all of a dimension, if its entries may be reordered.
std::optional<int> loopOf(const Rule &rule, const PortRule &port, int dim) {
  std::optional<int> found;
  bool single = std::ranges::count(port.axes, dim, &Axis::dim) == 1;
  for (Axis axis : port.axes) {
    if (axis.dim != dim || (!single && rule.loops[axis.loop].size == 1))
      continue;
    if (found || rule.pinned || rule.loops[axis.loop].freedom == Freedom::Whole)
      return std::nullopt;
    found = axis.loop;
  }
  return found;
}

std::optional<ChannelPlace> placeAt(const Rule &rule, const PortRule &port, int loop, int64_t inner) {
  auto axis = std::ranges::find(port.axes, loop, &Axis::loop);
  if (axis == port.axes.end())
    return std::nullopt;
  ChannelPlace place{axis->dim, inner};
  for (++axis; axis != port.axes.end() && axis->dim == place.dim; ++axis)
    place.inner = multiply(place.inner, rule.loops[axis->loop].size);
  return place;
}

int64_t strideAt(const Shape &shape, ChannelPlace place) {
  return multiply(place.inner, strideOf(shape, place.dim));
}

} // namespace

std::optional<ChannelPlace> ChannelOrder::throughReshape(ir::Value from, ir::Value to,
                                                         ChannelPlace place) const {
  int64_t stride = strideAt(torch::shapeOf(from), place);
  Shape shape = torch::shapeOf(to);
  for (int dim = 0; dim < std::ssize(shape) && stride != kDynamic; ++dim) {
    int64_t step = strideOf(shape, dim);
    if (step != kDynamic && shape[dim] != kDynamic && stride % step == 0 &&
        shape[dim] % (stride / step * std::ssize(order)) == 0)
      return ChannelPlace{dim, stride / step};
  }
  return std::nullopt;
}

bool ChannelOrder::reach(ir::Value value, ChannelPlace place) {
  auto [entry, isNew] = reached.try_emplace(value.key(), place);
  if (isNew)
    for (ir::Use use : value.uses())
      open.emplace_back(use, place);
  return entry->second == place && place.inner != kDynamic;
}

bool ChannelOrder::crossRule(ir::Operation op, torch::Slot slot, ChannelPlace place) {
  torch::Reading reading = torch::readOp(lookup, op);
  const Rule &rule = reading.rule;
  auto port = std::ranges::find(reading.slots, slot) - reading.slots.begin();
  std::optional<int> loop = reading.understood && port < std::ssize(reading.slots)
                                ? loopOf(rule, rule.operands[port], place.dim)
                                : std::nullopt;
  if (!loop)
    return false;
  // A second way to the same op must bring its channels on the same loop.
  auto [crossing, isNew] = crossed.try_emplace(op.key(), *loop, place.inner);
  if (!isNew)
    return crossing->second == std::pair(*loop, place.inner);
  for (size_t index = 0; index < reading.operands.size(); ++index)
    if (std::optional<ChannelPlace> other = placeAt(rule, rule.operands[index], *loop, place.inner))
      needed.push_back({op, reading.slots[index], reading.operands[index], *other});
  for (size_t index = 0; index < reading.results.size(); ++index)
    if (std::optional<ChannelPlace> other = placeAt(rule, rule.results[index], *loop, place.inner);
        other && !reach(reading.results[index], *other))
      return false;
  return true;
}

bool ChannelOrder::cross(ir::Use use, ChannelPlace place) {
  ir::Operation op = use.owner;
  if (torch::isQuery(lookup, use))
    return true;
  if (std::optional<Order> permutation = torch::readPermutation(lookup, op))
    return reach(op.result(), {permutation->find(place.dim), place.inner});
  if (torch::readReshape(lookup, op)) {
    std::optional<ChannelPlace> next = throughReshape(use.get(), op.result(), place);
    return next && reach(op.result(), *next);
  }
  if (!torch::isListConstruct(op))
    return crossRule(op, {use.operand, -1}, place);
  return torch::isOperandList(lookup, op.result()) &&
         std::ranges::all_of(op.result().uses(), [&](ir::Use user) {
           return crossRule(user.owner, {user.operand, use.operand}, place);
         });
}

std::optional<std::vector<ChannelOrder::Operand>> ChannelOrder::sourcesOf(ir::Value constant,
                                                                          ChannelPlace place) {
  ir::Operation op = constant.definingOp();
  if (!op || op.resultCount() != 1 || !lookup.isPure(op) || place.inner == kDynamic)
    return std::nullopt;
  if (lookup.elementsOf(op) != nullptr)
    return std::vector<Operand>();
  if (std::optional<Order> permutation = torch::readPermutation(lookup, op))
    return std::vector<Operand>{{op, {}, op.operand(0), {(*permutation)[place.dim], place.inner}}};
  if (torch::readReshape(lookup, op)) {
    std::optional<ChannelPlace> before = throughReshape(constant, op.operand(0), place);
    return before ? std::optional(std::vector<Operand>{{op, {}, op.operand(0), *before}}) : std::nullopt;
  }
  torch::Reading reading = torch::readOp(lookup, op);
  std::optional<int> loop =
      reading.understood ? loopOf(reading.rule, reading.rule.results.front(), place.dim) : std::nullopt;
  if (!loop)
    return std::nullopt;
  std::vector<Operand> sources;
  for (size_t index = 0; index < reading.operands.size(); ++index) {
    ir::Value operand = reading.operands[index];
    if (!known.contains(operand))
      return std::nullopt;
    if (std::optional<ChannelPlace> before =
            placeAt(reading.rule, reading.rule.operands[index], *loop, place.inner))
      sources.push_back({op, reading.slots[index], operand, *before});
  }
  return sources;
}

bool ChannelOrder::canReorder(ir::Value constant, ChannelPlace place, int depth) {
  if (constants.contains({constant.key(), place}))
    return true;
  Shape shape = torch::shapeOf(constant);
  if (depth > kMaxConstantDepth || !isStatic(shape) || place.inner == kDynamic ||
      shape[place.dim] % (place.inner * std::ssize(order)) != 0)
    return false;
  std::optional<std::vector<Operand>> sources = sourcesOf(constant, place);
  if (!sources || !std::ranges::all_of(*sources, [&](const Operand &source) {
        return canReorder(source.value, source.place, depth + 1);
      }))
    return false;
  constants[{constant.key(), place}] = {std::move(*sources), {}};
  return true;
}

bool ChannelOrder::absorbs(const std::vector<ir::Use> &uses, int dim) {
  reached[uses.front().get().key()] = {dim, 1};
  for (ir::Use use : uses)
    open.emplace_back(use, ChannelPlace{dim, 1});
  while (!open.empty()) {
    auto [use, place] = open.back();
    open.pop_back();
    if (!cross(use, place))
      return false;
  }
  std::erase_if(needed, [&](const Operand &operand) {
    auto found = reached.find(operand.value.key());
    return found != reached.end() && found->second == operand.place;
  });
  return std::ranges::all_of(needed, [&](const Operand &operand) {
    return known.contains(operand.value) && !reached.contains(operand.value.key()) &&
           canReorder(operand.value, operand.place, 0);
  });
}

ir::Value ChannelOrder::reordered(torch::Builder &builder, ir::Value constant, ChannelPlace place) {
  Constant &entry = constants.at({constant.key(), place});
  if (entry.reordered)
    return entry.reordered;
  ir::Operation op = constant.definingOp();
  if (Shape shape = torch::shapeOf(constant); lookup.elementsOf(op) != nullptr) {
    builder.moveBefore(op);
    return entry.reordered = builder.reorderedLiteral(op, shape, strideAt(shape, place), order);
  }
  auto operands =
      mapped(entry.sources, [&](const Operand &from) { return reordered(builder, from.value, from.place); });
  builder.moveBefore(op);
  ir::Operation copy = op.clone();
  torch::setOperands(builder, copy, mapped(entry.sources, &Operand::slot), operands);
  return entry.reordered = builder.insert(copy).result();
}

void ChannelOrder::apply(torch::Builder &builder, std::vector<ir::Operation> &retired) {
  for (const Operand &operand : needed) {
    ir::Value value = reordered(builder, operand.value, operand.place);
    retired.push_back(operand.op.operand(operand.slot.operand).definingOp());
    builder.moveBefore(operand.op);
    torch::setOperands(builder, operand.op, {operand.slot}, {value});
  }
}

} // namespace torch_layout
