// Lowers the ops of Torch/DirectOps.h.
#include "torch-layout/Lowering/Lowering.h"
#include "torch-layout/Torch/DirectOps.h"

#include <ranges>
#include <stdexcept>

namespace torch_layout {

namespace {

using Tensor = Snippet::Tensor;

std::string dimsOf(const std::vector<int> &dims) {
  return "(" + joined(dims, [](int dim) { return "d" + std::to_string(dim); }) + ")";
}

/// The last tensor is the result, whose dimensions are the first loops. Any further loop is a reduction.
Tensor generic(Snippet &snippet, int loops, const std::vector<std::pair<Tensor, std::vector<int>>> &tensors,
               const std::string &body) {
  const Tensor &result = tensors.back().first;
  std::string maps = joined(tensors, [&](const auto &entry) {
    return "affine_map<" + dimsOf(range(0, loops)) + " -> " + dimsOf(entry.second) + ">";
  });
  auto inputs = std::span(tensors).first(tensors.size() - 1);
  std::string names = joined(inputs, [](const auto &entry) { return entry.first.name; });
  std::string types = joined(inputs, [](const auto &entry) { return entry.first.type(); });
  std::string iterators = joined(range(0, loops), [&](int loop) {
    return loop < std::ssize(result.shape) ? R"("parallel")" : R"("reduction")";
  });
  return {snippet.add("linalg.generic {indexing_maps = [" + maps + "], iterator_types = [" + iterators +
                      "]} ins(" + names + " : " + types + ") outs(" + result.typed() + ") {" + body +
                      "} -> " + result.type()),
          result.shape};
}

/// The loops are those of the batch and up to the last dynamic dimension, the blocks of the weight, the other
/// rows, the columns of a block and the sum. So one block serves many rows in turn, and a tile is static.
void lowerPackedMatmul(ir::Operation op) {
  Snippet snippet(op);
  const Tensor &left = snippet.argument(0);
  const Tensor &packed = snippet.argument(1);
  int rows = static_cast<int>(left.shape.size()) - 1;
  int batch = static_cast<int>(packed.shape.size()) - 3;
  int blockLoop = batch;
  for (int dim = 0; dim < rows; ++dim)
    blockLoop = left.shape[dim] == kDynamic ? dim + 1 : blockLoop;
  std::vector<int> rowLoops = range(0, rows + 1);
  std::erase(rowLoops, blockLoop);
  auto followedBy = [](std::vector<int> loops, std::initializer_list<int> more) {
    loops.insert(loops.end(), more);
    return loops;
  };
  int column = rows + 1;
  int depth = rows + 2;

  Shape shape(left.shape.begin(), left.shape.end() - 1);
  std::vector<std::string> sizes = mapped(range(0, rows), [&](int dim) { return snippet.size(left, dim); });
  Shape stored = shape;
  stored.insert(stored.end(), {packed.shape[batch], packed.shape.back()});
  shape.insert(shape.begin() + blockLoop, packed.shape[batch]);
  shape.push_back(packed.shape.back());
  std::string zero = snippet.add("arith.constant 0.0 : f32");
  std::string entry = packed.dtype == "f32"
                          ? "^bb0(%a: f32, %b: f32, %sum: f32): "
                          : "^bb0(%a: f32, %half: " + packed.dtype +
                                ", %sum: f32): %b = arith.extf %half : " + packed.dtype + " to f32\n";
  Tensor sums = generic(snippet, depth + 1,
                        {{left, followedBy(rowLoops, {depth})},
                         {packed, followedBy(range(0, batch), {blockLoop, depth, column})},
                         {snippet.allocate(shape, sizes, zero), range(0, depth)}},
                        entry + "%product = arith.mulf %a, %b : f32\n"
                                "%next = arith.addf %sum, %product : f32\n linalg.yield %next : f32");
  // IREE would fold a plain transpose into the loops above, and so undo their order. It fuses this one with
  // the store. A sum that starts from zero is never -0, so adding zero changes none.
  Tensor result = generic(
      snippet, depth,
      {{sums, range(0, depth)}, {snippet.allocate(stored, sizes), followedBy(rowLoops, {blockLoop, column})}},
      "^bb0(%sum: f32, %old: f32): %same = arith.addf %sum, " + zero + " : f32\n linalg.yield %same : f32");
  snippet.finish(snippet.mergeLast(result));
}

/// The attribute asks IREE to tile this op alone for the processor's integer instructions.
void lowerIntegerMatmul(ir::Operation op) {
  Snippet snippet(op);
  const Tensor &left = snippet.argument(0);
  const Tensor &right = snippet.argument(1);
  Tensor sums = snippet.allocate(torch::shapeOf(op.result()), {snippet.size(left, 0)},
                                 snippet.add("arith.constant 0 : i32"), "i32");
  sums.name =
      snippet.add("linalg.matmul {iree.opt.data_tiling} ins(" + left.name + ", " + right.name + " : " +
                  left.type() + ", " + right.type() + ") outs(" + sums.typed() + ") -> " + sums.type());
  snippet.finish(sums);
}

/// The width of the blocks of the packed matmul whose result `image` is, but for pointwise ops; or 0.
int64_t packedWidthBefore(torch::Lookup &lookup, ir::Value image) {
  for (ir::Operation op = image.definingOp(); op;) {
    if (torch::displayName(op) == torch::kPackedMatmul)
      return torch::shapeOf(op.operand(1)).back();
    std::vector<ir::Value> operands = op.operands();
    auto alike = std::ranges::find(operands, torch::shapeOf(image), torch::shapeOf);
    if (!lookup.is(op, torch::Kind::Pointwise) || alike == operands.end())
      break;
    op = alike->definingOp();
  }
  return 0;
}

Tensor pad(Snippet &snippet, const Tensor &tensor, Shape before, Shape after, const std::string &fill) {
  Shape shape = tensor.shape;
  before.resize(shape.size());
  after.resize(shape.size());
  std::string indices;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    shape[dim] += shape[dim] == kDynamic ? 0 : before[dim] + after[dim];
    indices += (dim == 0 ? "%i" : ", %i") + std::to_string(dim) + ": index";
  }
  return {snippet.add("tensor.pad " + tensor.name + " low[" + joined(before) + "] high[" + joined(after) +
                      "] { ^bb0(" + indices + "): tensor.yield " + fill +
                      " : f32 } : " + builtinTensor(tensor.shape) + " to " + builtinTensor(shape)),
          shape};
}

void lowerWindows(torch::Lookup &lookup, ir::Operation op) {
  std::string_view name = torch::displayName(op);
  bool isPool = name == torch::kPoolMax || name == torch::kPoolSum;
  auto list = [&](int operand, size_t size) {
    Shape values = lookup.constantInts(op.operand(operand)).value_or(Shape());
    if (values.size() != size)
      throw std::runtime_error(std::string(name) + " needs constant lists");
    return values;
  };
  Snippet snippet(op);
  Shape strides = list(2, 2);
  Shape dilations = list(3, 2);
  Shape before = list(4, 4);
  Shape after = list(5, 4);
  std::string fill =
      snippet.add(name == torch::kPoolMax ? "arith.constant 0xFF800000 : f32" : "arith.constant 0.0 : f32");
  Tensor image = snippet.argument(0);
  if (std::ranges::max(before) > 0 || std::ranges::max(after) > 0) {
    // With no reshape between them, the matmul before it writes straight into the padded image.
    int64_t width = after.back() == 0 ? packedWidthBefore(lookup, op.operand(0)) : 0;
    image = width == 0
                ? pad(snippet, image, before, after, fill)
                : snippet.mergeLast(pad(snippet, snippet.splitLast(image, width), before, after, fill));
  }
  Tensor filters = isPool ? snippet.allocate(list(1, 2), {}) : snippet.argument(1);

  auto apply = [&](const char *operation, const std::string &value, int64_t number) {
    std::string other = snippet.add("arith.constant " + std::to_string(number) + " : index");
    return snippet.add(std::string(operation) + " " + value + ", " + other + " : index");
  };
  std::string unreached =
      apply("arith.subi", snippet.size(image, 1), ((filters.shape[0] - 1) * dilations[0]) + 1 - strides[0]);
  Tensor result =
      snippet.allocate(torch::shapeOf(op.result()),
                       {snippet.size(image, 0), apply("arith.divui", unreached, strides[0])}, fill);
  result.name = snippet.add(
      "linalg." + std::string(name.substr(torch::kDirectPrefix.size())) + " {strides = dense<[" +
      joined(strides) + "]> : vector<2xi64>, dilations = dense<[" + joined(dilations) +
      "]> : vector<2xi64>} ins(" + image.name + ", " + filters.name + " : " + builtinTensor(image.shape) +
      ", " + builtinTensor(filters.shape) + ") outs(" + result.typed() + ") -> " + result.type());
  snippet.finish(result);
}

} // namespace

void lowerDirectOps(ir::Operation function) {
  torch::Lookup lookup({});
  std::vector<ir::Operation> ops = function.descendants();
  // From the end, so that each op still finds those before it.
  for (ir::Operation op : std::views::reverse(ops)) {
    if (!torch::isDirectOp(op))
      continue;
    if (torch::displayName(op) == torch::kPackedMatmul)
      lowerPackedMatmul(op);
    else if (torch::displayName(op) == torch::kIntegerMatmul)
      lowerIntegerMatmul(op);
    else
      lowerWindows(lookup, op);
  }
}

} // namespace torch_layout
