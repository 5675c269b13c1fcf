// An attention that is still one op: query, key and value are [batch, heads, tokens, features].
#include "torch-layout/Torch/Readers.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout::torch {

namespace {

/// The mask for `shape`: batch, shared heads, heads in a group, queries, keys.
ir::Value regroupMask(Builder &builder, ir::Value mask, const Shape &shape) {
  Shape given = withLeadingOnes(shapeOf(mask), 4);
  if (given[1] == 1 && given[2] == 1)
    return mask;
  bool perHead = given[1] > 1;
  Shape split{given[0], perHead ? shape[1] : 1, perHead ? shape[2] : 1, given[2], given[3]};
  Shape full{given[0], split[1], shape[2], shape[3], given[3]};
  if (split != full)
    mask = builder.broadcast(builder.view(mask, split), full);
  return builder.view(mask, {full[0], full[1], full[2] * full[3], full[4]});
}

/// Whether each query may see each key.
ir::Value causalMask(Builder &builder, ir::Value query, ir::Value key) {
  ir::Type flags = builder.tensorType({shapeOf(query)[2], shapeOf(key)[2]}, builder.namedType("i1"));
  return builder.op("aten.ge.Tensor",
                    {builder.unsqueeze(builder.arange(query, 2), 1), builder.arange(key, 2)}, flags);
}

} // namespace

bool readAttention(const Subject &subject) {
  const Shape &query = subject.operandType(0).shape;
  const Shape &key = subject.operandType(1).shape;
  const Shape &value = subject.operandType(2).shape;
  for (const Shape &shape : {query, key, value})
    if (shape.size() != 4 || !isStatic(shape) || shape[0] != query[0])
      return false;
  std::optional<int64_t> causal = constantInt(subject.operand(Arg::Causal));
  if (value[1] != key[1] || query[1] % key[1] != 0 || !causal ||
      (*causal != 0 && subject.reading.operands.size() > 3) ||
      subject.resultType().shape != Shape{query[0], query[1], query[2], value[3]} ||
      (key[1] != query[1] && constantInt(subject.operand(Arg::SharesHeads)) != 1))
    return false;
  Shape mask = subject.reading.operands.size() > 3 ? subject.operandType(3).shape : Shape();
  Shape scores{query[0], query[1], query[2], key[2]};
  if (mask.size() > 4 || !std::equal(mask.rbegin(), mask.rend(), scores.rbegin(),
                                     [](int64_t given, int64_t full) { return given == 1 || given == full; }))
    return false;

  // The heads that share a key are as further rows of a matmul.
  Rule &rule = subject.reading.rule;
  rule.arrangement = Arrangement::InPlace;
  rule.pinned = true;
  rule.loops = {{.size = key[1]}, {.role = Role::Row, .size = query[1] / key[1]}};
  rule.results = {{{{1, 0}, {1, 1}}}};
  rule.operands = {rule.results.front(), {{{1, 0}}}, {{{1, 0}}}};
  rule.operands.resize(subject.reading.operands.size());
  return true;
}

ir::Value rebuildAttention(Builder &builder, const Rebuild &request) {
  const Row &row = *request.reading.row;
  Shape query = shapeOf(request.operands[0]);
  Shape key = shapeOf(request.operands[1]);
  int64_t group = query[1] / key[1];
  std::vector<ir::Value> operands = request.op.operands();
  std::ranges::copy(request.operands, operands.begin());
  if (ir::Value &causal = operands[row.indexOf(Arg::Causal)]; constantInt(causal) != 0) {
    operands[row.indexOf(Arg::Mask)] = causalMask(builder, operands[0], operands[1]);
    causal = builder.boolean(false);
  }
  Shape grouped{query[0], key[1], group * query[2], query[3]};
  operands[0] = builder.view(operands[0], grouped);
  if (ir::Value &mask = operands[row.indexOf(Arg::Mask)]; !isNone(mask))
    mask = regroupMask(builder, mask, {query[0], key[1], group, query[2], key[2]});
  operands[row.indexOf(Arg::SharesHeads)] = builder.boolean(false);
  grouped.back() = request.resultShapes[0].back();
  return builder.view(builder.op("aten.scaled_dot_product_attention", operands,
                                 builder.reshaped(request.op.result(), grouped)),
                      request.resultShapes[0]);
}

} // namespace torch_layout::torch
