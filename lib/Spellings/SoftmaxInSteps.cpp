// Keeps a softmax as the steps that it was decomposed into. IREE would make one kernel of them, which takes
// twice as long. The guard for a row of nothing but -inf, which attention has, reads the row's maximum in
// place of the row. When: The profile rewrites layers, and the softmax is of float32 and is large or dynamic.
#include "torch-layout/Spellings/LayerCost.h"
#include "torch-layout/Spellings/Spellings.h"

namespace torch_layout {

namespace {

using namespace torch;

/// The work on one element, in multiplications.
constexpr int64_t kWorkPerElement = 64;

ir::Operation producerNamed(ir::Operation user, int operand, std::string_view name) {
  return user ? definedBy(user.operand(operand), name) : ir::Operation{};
}

struct Softmax {
  ir::Operation maximum, difference, power, sum, quotient;

  static std::optional<Softmax> endingIn(Workspace &work, ir::Operation op) {
    if (!isOneOf(op, {"torch.aten.div.Tensor"}))
      return std::nullopt;
    Softmax found{.power = producerNamed(op, 0, "torch.aten.exp"),
                  .sum = producerNamed(op, 1, "torch.aten.sum.dim_IntList"),
                  .quotient = op};
    found.difference = producerNamed(found.power, 0, "torch.aten.sub.Tensor");
    found.maximum = producerNamed(found.difference, 1, "torch.aten.max.dim");
    const TensorType *type = work.lookup.tensorType(op.result());
    if (!found.maximum || !found.sum || type == nullptr || type->dtype.str() != "f32" ||
        found.sum.operand(0) != found.power.result() ||
        found.maximum.operand(0) != found.difference.operand(0) ||
        found.difference.operand(1) != found.maximum.result() ||
        constantNumber(found.difference.operand(2)) != 1 || found.input().type() != op.result().type() ||
        found.maximum.result().type() != found.sum.result().type() ||
        rankOf(found.sum.result()) != type->rank() || !found.axis())
      return std::nullopt;
    std::optional<Shape> summed = work.lookup.constantInts(found.sum.operand(1));
    bool isLarge = !isStatic(type->shape) ||
                   work.target.profile.isLargeLayer(multiply(product(type->shape), kWorkPerElement));
    return isLarge && summed && summed->size() == 1 &&
                   (summed->front() + type->rank()) % type->rank() == found.axis()
               ? std::optional(found)
               : std::nullopt;
  }

  ir::Value input() const { return maximum.operand(0); }
  std::optional<int> axis() const { return axisOperand(maximum, 1, rankOf(input())); }
};

bool isAllZeros(Lookup &lookup, ir::Value tensor) {
  ir::Operation op = tensor.definingOp();
  if (op && op.name() == "torch.aten.broadcast_to")
    op = op.operand(0).definingOp();
  const ir::Elements *elements = lookup.elementsOf(op);
  return elements != nullptr && (elements->isSplat() || product(shapeOf(op.result())) == 1) &&
         std::ranges::all_of(elements->bytes(), [](char byte) { return byte == 0; });
}

/// The softmax of `where(all(x == -inf), 0, softmax(x))`.
std::optional<Softmax> guardedBy(Workspace &work, ir::Operation op) {
  if (op.name() != "torch.aten.where.self")
    return std::nullopt;
  std::optional<Softmax> softmax = Softmax::endingIn(work, op.operand(2).definingOp());
  ir::Operation all = producerNamed(op, 0, "torch.aten.all.dim");
  ir::Operation equal = producerNamed(all, 0, "torch.aten.eq.Scalar");
  return softmax && equal && equal.operand(0) == softmax->input() &&
                 constantNumber(equal.operand(1)) == -kInfinity &&
                 axisOperand(all, 1, rankOf(softmax->input())) == softmax->axis() &&
                 shapeOf(all.result()) == shapeOf(softmax->sum.result()) &&
                 op.result().type() == softmax->input().type() && isAllZeros(work.lookup, op.operand(1))
             ? softmax
             : std::nullopt;
}

ir::Value withCheapGuard(Builder &builder, const Softmax &softmax) {
  ir::Value maximum = softmax.maximum.result();
  ir::Value isEmpty = builder.op("aten.eq.Scalar", {maximum, builder.real(-kInfinity)},
                                 builder.tensorType(shapeOf(maximum), builder.namedType("i1")));
  auto ifEmpty = [&](float number, ir::Value otherwise) {
    return builder.op("aten.where.self", {isEmpty, builder.floats({}, {number}), otherwise},
                      otherwise.type());
  };
  auto again = [&](ir::Operation op, const std::vector<std::pair<int, ir::Value>> &changed) {
    return builder.again(op, changed, op.result().type());
  };
  ir::Value power = again(softmax.power, {{0, again(softmax.difference, {{1, ifEmpty(0, maximum)}})}});
  return again(softmax.quotient, {{0, power}, {1, ifEmpty(1, again(softmax.sum, {{0, power}}))}});
}

} // namespace

bool keepSoftmaxInSteps(Workspace &work) {
  auto guarded = [&](Builder &builder, ir::Operation op) {
    std::optional<Softmax> softmax = guardedBy(work, op);
    return softmax ? withCheapGuard(builder, *softmax) : ir::Value{};
  };
  // IREE looks for just these ops, and adding 0 changes no sum.
  auto plain = [&](Builder &builder, ir::Operation op) -> ir::Value {
    if (!Softmax::endingIn(work, op))
      return {};
    ir::Value sum =
        builder.op("aten.add.Tensor", {op.operand(1), builder.floats({}, {0}), builder.integer(1)},
                   op.operand(1).type());
    return builder.again(op, {{1, sum}}, op.result().type());
  };
  if (!work.target.profile.rewritesLayers())
    return false;
  bool changed = work.replaceEach(guarded);
  return work.replaceEach(plain) || changed;
}

} // namespace torch_layout
