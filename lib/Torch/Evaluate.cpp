#include "torch-layout/Torch/Evaluate.h"

#include "torch-layout/Torch/Movement.h"

#include <cmath>
#include <cstring>

namespace torch_layout::torch {

namespace {

/// Bounds the time, since nothing that is shared is remembered.
constexpr int kMaxOps = 64;

template <typename T> std::vector<double> widen(const std::vector<char> &bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return {values.begin(), values.end()};
}

/// A formula gets the leading operands; None is NaN.
struct Formula {
  int operands;
  double (*apply)(double, double, double);
};

const Formula *formulaOf(std::string_view name) {
  static const std::unordered_map<std::string_view, Formula> formulas{
      {"abs", {1, [](double a, double, double) { return std::abs(a); }}},
      {"neg", {1, [](double a, double, double) { return -a; }}},
      {"floor", {1, [](double a, double, double) { return std::floor(a); }}},
      {"ceil", {1, [](double a, double, double) { return std::ceil(a); }}},
      {"to", {1, [](double a, double, double) { return a; }}},
      {"_to_copy", {1, [](double a, double, double) { return a; }}},
      {"broadcast_to", {1, [](double a, double, double) { return a; }}},
      {"expand", {1, [](double a, double, double) { return a; }}},
      {"add", {3, [](double a, double b, double alpha) { return a + (alpha * b); }}},
      {"sub", {3, [](double a, double b, double alpha) { return a - (alpha * b); }}},
      {"rsub", {3, [](double a, double b, double alpha) { return b - (alpha * a); }}},
      {"mul", {2, [](double a, double b, double) { return a * b; }}},
      {"floor_divide", {2, [](double a, double b, double) { return std::floor(a / b); }}},
      {"remainder", {2, [](double a, double b, double) { return a - (b * std::floor(a / b)); }}},
      {"minimum", {2, [](double a, double b, double) { return std::min(a, b); }}},
      {"maximum", {2, [](double a, double b, double) { return std::max(a, b); }}},
      {"clamp_min", {2, [](double a, double b, double) { return std::max(a, b); }}},
      {"clamp_max", {2, [](double a, double b, double) { return std::min(a, b); }}},
      {"clamp", {3, [](double a, double low, double high) { return std::fmin(std::fmax(a, low), high); }}},
  };
  constexpr std::string_view kPrefix = "torch.aten.";
  name = name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : "";
  auto found = formulas.find(name.substr(0, name.find('.')));
  return found == formulas.end() ? nullptr : &found->second;
}

class Evaluator {
public:
  explicit Evaluator(Lookup &lookup) : lookup(lookup) {}

  std::optional<Numbers> of(ir::Value value) {
    ir::Operation op = value.definingOp();
    if (!op || --budget < 0)
      return std::nullopt;
    if (std::optional<double> scalar = isNone(value) ? NAN : constantNumber(value))
      return Numbers{{}, {*scalar}};
    const TensorType *type = lookup.tensorType(value);
    std::string dtype = type != nullptr ? type->dtype.str() : "";
    // Arithmetic on bytes would wrap around.
    bool isByteLiteral = (dtype == "si8" || dtype == "ui8") && literalBehind(lookup, value) != nullptr;
    if ((dtype != "si64" && dtype != "si32" && dtype != "f32" && dtype != "f64" && !isByteLiteral) ||
        !isStatic(type->shape) || product(type->shape) > kMaxEvaluated)
      return std::nullopt;
    Numbers result{type->shape, compute(op, type->shape, dtype)};
    for (double &number : result.values) {
      if (!(std::abs(number) < static_cast<double>(dtype == "si32" ? INT32_MAX : kMaxSize)))
        return std::nullopt;
      if (dtype != "f64")
        number = dtype == "f32" ? static_cast<float>(number) : std::trunc(number);
    }
    return std::ssize(result.values) == product(type->shape) ? std::optional(std::move(result))
                                                             : std::nullopt;
  }

private:
  /// Empty if it cannot.
  std::vector<double> compute(ir::Operation op, const Shape &shape, const std::string &dtype) {
    if (const ir::Elements *elements = lookup.elementsOf(op)) {
      std::vector<char> bytes = elements->bytes();
      if (dtype[0] == 'f')
        return dtype == "f32" ? widen<float>(bytes) : widen<double>(bytes);
      if (dtype.ends_with('8'))
        return dtype == "si8" ? widen<int8_t>(bytes) : widen<uint8_t>(bytes);
      return dtype == "si32" ? widen<int32_t>(bytes) : widen<int64_t>(bytes);
    }
    if (isOneOf(op, {"torch.aten.arange", "torch.aten.arange.start", "torch.aten.arange.start_step"}))
      return count(op, product(shape));
    if (readReshape(lookup, op))
      return of(op.operand(0)).value_or(Numbers()).values;
    const Formula *formula = lookup.rowOf(op) != nullptr ? formulaOf(op.name()) : nullptr;
    if (formula == nullptr || op.operandCount() < formula->operands)
      return {};
    std::vector<Numbers> operands;
    for (int index = 0; index < formula->operands; ++index) {
      std::optional<Numbers> operand = of(op.operand(index));
      if (!operand || broadcastShapes(operand->shape, shape) != shape)
        return {};
      // PyTorch narrows the operands to the result's type first.
      for (double &number : operand->values)
        number = dtype == "f32" ? static_cast<float>(number) : number;
      operands.push_back(operand->broadcastTo(shape));
    }
    operands.resize(3, operands.front());
    std::vector<double> values(product(shape));
    for (size_t at = 0; at < values.size(); ++at)
      values[at] = formula->apply(operands[0].values[at], operands[1].values[at], operands[2].values[at]);
    return values;
  }

  static std::vector<double> count(ir::Operation arange, int64_t size) {
    std::optional<int64_t> start = arange.name() == "torch.aten.arange" ? 0 : constantInt(arange.operand(0));
    std::optional<int64_t> step = arange.name().ends_with("step") ? constantInt(arange.operand(2)) : 1;
    std::vector<double> values;
    for (int64_t index = 0; start && step && index < size; ++index)
      values.push_back(static_cast<double>(*start) +
                       (static_cast<double>(index) * static_cast<double>(*step)));
    return values;
  }

  Lookup &lookup;
  int budget = kMaxOps;
};

} // namespace

Numbers Numbers::broadcastTo(const Shape &full) const {
  Shape aligned = withLeadingOnes(shape, full.size());
  Shape positions{0};
  for (size_t dim = 0; dim < full.size(); ++dim)
    positions = allSums(positions, multiples(full[dim], aligned[dim] == 1 ? 0 : strideOf(aligned, dim)));
  return {full, mapped(positions, [&](int64_t position) { return values[position]; })};
}

std::optional<Shape> broadcastShapes(Shape a, Shape b) {
  if (a.size() < b.size())
    std::swap(a, b);
  for (size_t dim = a.size() - b.size(); int64_t size : b) {
    int64_t &other = a[dim++];
    if (other == 1 || (other == kDynamic && size != 1))
      other = size;
    else if (size != 1 && size != kDynamic && size != other)
      return std::nullopt;
  }
  return a;
}

std::optional<Numbers> evaluate(Lookup &lookup, ir::Value tensor) { return Evaluator(lookup).of(tensor); }

} // namespace torch_layout::torch
