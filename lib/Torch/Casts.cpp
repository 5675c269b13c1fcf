#include "torch-layout/Torch/Casts.h"

#include <array>
#include <cmath>

namespace torch_layout::torch {

namespace {

/// 0 unless `value` is a tensor of floats.
int floatWidth(ir::Value value) {
  ir::Type dtype = value.type().tensorDtype();
  return dtype && dtype.isFloat() && value.type().tensorShape() ? dtype.bitWidth() : 0;
}

bool isNarrowFloat(ir::Value value) { return floatWidth(value) == 16 || floatWidth(value) == 32; }

bool isCast(ir::Operation op) {
  return op.name() == "torch.aten.to.dtype" && shapeOf(op.operand(0)) == shapeOf(op.result());
}

/// What `readWideVariance` expects, in order. Only the last two may be cast back.
constexpr std::array<std::string_view, 7> kStepsOfVariance{
    "torch.aten.to.dtype",   "torch.aten.sum.dim_IntList", "torch.aten.div.Scalar", "torch.aten.sub.Tensor",
    "torch.aten.mul.Tensor", "torch.aten.sum.dim_IntList", "torch.aten.div.Scalar"};
constexpr size_t kCentring = 3;

/// Otherwise it is no mean, and taking it off twice would change the result.
bool dividesByCount(ir::Operation mean, ir::Value input) {
  Shape all = shapeOf(input);
  Shape kept = shapeOf(mean.result());
  std::optional<double> divisor = constantNumber(mean.operand(1));
  int64_t count = 1;
  for (size_t dim = 0; dim < std::min(all.size(), kept.size()); ++dim)
    count = kept[dim] == 1 ? multiply(count, std::abs(all[dim])) : count;
  return all.size() == kept.size() && (divisor ? *divisor == static_cast<double>(count) : !isStatic(all));
}

bool isStep(ir::Operation op, size_t step, ir::Value input, ir::Value previous) {
  if (step >= kStepsOfVariance.size() || op.name() != kStepsOfVariance[step] || floatWidth(op.result()) != 64)
    return false;
  if (step == kCentring)
    return op.operand(0) == input && op.operand(1) == previous && constantNumber(op.operand(2)) == 1 &&
           dividesByCount(previous.definingOp(), input);
  if (step == kCentring + 1)
    return op.operand(0) == op.operand(1);
  return op.operandCount() == 2 || isNone(op.operand(3));
}

/// A variance as the stock decomposition writes it: in float64, whatever its input.
struct WideVariance {
  /// The first of these casts the input.
  std::vector<ir::Value> wideValues;
  /// The subtractions of a mean.
  std::vector<ir::Operation> centrings;
  /// The casts back.
  std::vector<ir::Operation> exits;
};

/// Nothing unless `op` casts a narrower float to float64, for a variance and nothing else.
std::optional<WideVariance> readWideVariance(Lookup &lookup, ir::Operation op) {
  if (!isCast(op) || floatWidth(op.result()) != 64 || !isNarrowFloat(op.operand(0)))
    return std::nullopt;
  // Several variances of one tensor may share its cast.
  WideVariance variance{{op.result()}, {}, {}};
  std::vector<ir::Value> &wide = variance.wideValues;
  std::vector<size_t> steps{0};
  std::vector<ir::Operation> readersOfInput;
  for (size_t next = 0; next < wide.size(); ++next) {
    size_t step = steps[next] + 1;
    for (ir::Use use : wide[next].uses()) {
      ir::Operation user = use.owner;
      if (lookup.is(user, Variant::OneSize) ||
          (step == kCentring + 1 && use.operand == 1 && user.operand(0) == wide[next]))
        continue;
      if (step > kCentring + 2 && isCast(user) && isNarrowFloat(user.result())) {
        variance.exits.push_back(user);
      } else if (isStep(user, step, op.result(), wide[next])) {
        wide.push_back(user.result());
        steps.push_back(step);
        if (step == kCentring)
          variance.centrings.push_back(user);
      } else if (next == 0) {
        readersOfInput.push_back(user);
      } else {
        return std::nullopt;
      }
    }
  }
  auto centres = [&](ir::Operation user) { return std::ranges::count(variance.centrings, user) > 0; };
  return !variance.exits.empty() && std::ranges::all_of(readersOfInput, centres) ? std::optional(variance)
                                                                                 : std::nullopt;
}

/// Takes the mean of what `centring` leaves off once more, which is the error of the first mean.
void centreAgain(Builder &builder, ir::Operation centring) {
  ir::Operation mean = centring.operand(1).definingOp();
  ir::Operation sum = mean.operand(0).definingOp();
  builder.moveBefore(centring);
  ir::Value once = builder.again(centring, {}, centring.result().type());
  ir::Value total = builder.again(sum, {{0, once}}, sum.result().type());
  centring.setOperand(1, builder.again(mean, {{0, total}}, mean.result().type()));
  centring.setOperand(0, once);
}

} // namespace

ir::Value castTo(Builder &builder, ir::Value tensor, ir::Type dtype) {
  if (tensor.type().tensorDtype() == dtype)
    return tensor;
  // c10::ScalarType
  static const std::unordered_map<std::string, int64_t> codes{
      {"si16", 2}, {"si32", 3}, {"si64", 4}, {"f16", 5}, {"f32", 6}, {"f64", 7}, {"bf16", 15}};
  return builder.op("aten.to.dtype",
                    {tensor, builder.integer(codes.at(dtype.str())), builder.boolean(false),
                     builder.boolean(false), builder.none()},
                    builder.tensorType(shapeOf(tensor), dtype));
}

std::function<ir::Value(Builder &, ir::Operation)> narrowingVariances() {
  return
      [exits = std::unordered_set<const void *>()](Builder &builder, ir::Operation op) mutable -> ir::Value {
        if (exits.contains(op.key()))
          return op.operand(0).type() == op.result().type() ? op.operand(0) : ir::Value{};
        std::optional<WideVariance> variance = readWideVariance(builder.lookups(), op);
        if (!variance)
          return {};
        ir::Type narrow = builder.namedType("f32");
        for (ir::Value value : variance->wideValues)
          value.setType(builder.tensorType(shapeOf(value), narrow));
        for (ir::Operation exit : variance->exits)
          exits.insert(exit.key());
        ir::Value input = castTo(builder, op.operand(0), narrow);
        for (ir::Operation centring : variance->centrings)
          centreAgain(builder, centring);
        return input;
      };
}

} // namespace torch_layout::torch
