#include "torch-layout/Torch/Attention.h"

#include "torch-layout/Torch/Movement.h"
#include "torch-layout/Torch/Reading.h"

namespace torch_layout::torch {

namespace {

enum Operand : uint8_t { kQuery, kKey, kValue, kMask, kDropout, kIsCausal, kScale, kSharesHeads };

bool isStaticOfRank4(Dialect &dialect, ir::Value tensor) {
  const TensorType *type = dialect.tensorType(tensor);
  return type != nullptr && type->rank() == 4 && isStatic(type->shape);
}

/// The tensor whose heads `tensor` interleaves; or null.
ir::Value beforeInterleave(Dialect &dialect, ir::Value tensor) {
  ir::Operation op = producerBeforeReshapes(dialect, tensor);
  Reading reading = op ? readOp(dialect, op) : Reading();
  if (!reading.understood || reading.rule.behaviour != Behaviour::Broadcast || reading.operands.empty())
    return {};
  // The repeats must lie together, with one head's keys inside them.
  Shape shape = shapeOf(tensor);
  int64_t inner = 1;
  int64_t repeats = 1;
  for (int loop = static_cast<int>(reading.rule.loops.size()) - 1; loop >= 0; --loop) {
    int64_t size = reading.rule.loops[loop].size;
    if (size == kDynamic)
      return {};
    if (reading.rule.operands.front().runsOver(loop))
      inner = multiply(inner, size);
    else if (size > 1 && inner != shape[2] * shape[3])
      return {};
    else
      repeats = multiply(repeats, size);
  }
  ir::Value source = reading.operands.front();
  bool typesAgree = source.type().tensorDtype() == tensor.type().tensorDtype() &&
                    multiply(product(shapeOf(source)), repeats) == product(shape);
  return typesAgree && repeats > 1 && shape[1] % repeats == 0 ? source : ir::Value{};
}

/// The mask for `shape`: batch, shared heads, heads in a group, queries, keys.
ir::Value regroupMask(Builder &builder, ir::Value mask, const Shape &shape) {
  Shape given = shapeOf(mask);
  given.insert(given.begin(), 4 - given.size(), 1);
  if (given[1] == 1 && given[2] == 1)
    return mask;
  bool perHead = given[1] > 1;
  Shape split{given[0], perHead ? shape[1] : 1, perHead ? shape[2] : 1, given[2], given[3]};
  Shape full{given[0], split[1], shape[2], shape[3], given[3]};
  if (split != full)
    mask = builder.op("aten.broadcast_to", {builder.view(mask, split), builder.intList(full)},
                      builder.reshaped(mask, full));
  return builder.view(mask, {full[0], full[1], full[2] * full[3], full[4]});
}

/// Whether the mask broadcasts against `scores`, and its repeats are fewer than `saved` elements.
bool isWorthRepeating(Dialect &dialect, ir::Value mask, const Shape &scores, int64_t group, int64_t saved) {
  const TensorType *type = dialect.tensorType(mask);
  if (type == nullptr || type->rank() > 4)
    return false;
  for (int back = 1; back <= type->rank(); ++back)
    if (int64_t size = type->shape[type->rank() - back]; size != 1 && size != scores[4 - back])
      return false;
  return multiply(product(type->shape), group) < saved;
}

} // namespace

ir::Value regroupAttention(Dialect &dialect, Builder &builder, ir::Operation op) {
  if (op.name() != "torch.aten.scaled_dot_product_attention" || constantInt(op.operand(kIsCausal)) != 0 ||
      !isZero(op.operand(kDropout)))
    return {};
  std::vector<ir::Value> operands = op.operands();
  for (ir::Value tensor : {operands[kQuery], operands[kKey], operands[kValue], op.result()})
    if (!isStaticOfRank4(dialect, tensor))
      return {};
  Shape query = shapeOf(operands[kQuery]);
  Shape key = shapeOf(operands[kKey]);
  Shape value = shapeOf(operands[kValue]);
  Shape result{query[0], query[1], query[2], value[3]};
  if (key[0] != query[0] || value[0] != key[0] || value[1] != key[1] || result != shapeOf(op.result()) ||
      (key[1] != query[1] && constantInt(operands[kSharesHeads]) != 1))
    return {};

  int64_t saved = multiply((product(key) + product(value)) / key[1], query[1]);
  ir::Value keys = beforeInterleave(dialect, operands[kKey]);
  ir::Value values = beforeInterleave(dialect, operands[kValue]);
  if (keys && values && product(key) / product(shapeOf(keys)) == product(value) / product(shapeOf(values))) {
    key[1] = value[1] = key[1] / (product(key) / product(shapeOf(keys)));
    operands[kKey] = keys;
    operands[kValue] = values;
  }
  int64_t group = query[1] / key[1];
  bool masked = !isNone(operands[kMask]);
  if (group < 2 || query[1] % key[1] != 0 ||
      (masked &&
       !isWorthRepeating(dialect, operands[kMask], {query[0], query[1], query[2], key[2]}, group, saved)))
    return {};

  builder.moveBefore(op);
  operands[kQuery] = builder.view(operands[kQuery], {query[0], key[1], group * query[2], query[3]});
  operands[kKey] = builder.view(operands[kKey], key);
  operands[kValue] = builder.view(operands[kValue], value);
  if (masked)
    operands[kMask] = regroupMask(builder, operands[kMask], {query[0], key[1], group, query[2], key[2]});
  operands[kSharesHeads] = builder.boolean(false);
  ir::Type grouped = builder.reshaped(op.result(), {query[0], key[1], group * query[2], value[3]});
  return builder.view(builder.op("aten.scaled_dot_product_attention", operands, grouped), result);
}

} // namespace torch_layout::torch
