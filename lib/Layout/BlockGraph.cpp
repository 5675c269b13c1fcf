#include "torch-layout/Layout/BlockGraph.h"

#include <utility>

namespace torch_layout {

namespace {

Factors factorsOfDims(const View &view, const std::vector<int> &dims) {
  Factors factors;
  for (int dim : dims)
    for (const Piece &piece : view.dims[dim])
      factors.push_back(piece.factor);
  return factors;
}

class BlockReader {
public:
  BlockReader(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block)
      : lookup(lookup), constants(constants), block(block) {}

  BlockGraph run(const torch::OpSet &ignored) {
    std::vector<ir::Operation> ops = torch::opsIn({block});
    mayBeCaptured =
        block.parent().blocks().size() > 1 || std::ranges::any_of(ops, &ir::Operation::hasRegions);
    for (ir::Operation op : ops) {
      if (ignored.contains(op.key()))
        continue;
      addCaptures(op);
      if (!readMovement(op) && !readQuery(op) && !readArithmetic(op) && !isReadElsewhere(op))
        addNode(op);
    }
    result.body = block;
    result.graph = builder.finish();
    result.factors = builder.factors();
    result.tensors.reserve(views.size());
    for (const auto &[value, view] : views)
      result.tensors.emplace(value, view.tensor);
    return std::move(result);
  }

private:
  ResultInfo infoOf(ir::Value value) {
    const torch::TensorType &type = *lookup.tensorType(value);
    return {.shape = type.shape,
            .elementBytes = type.elementBytes,
            .constant = constants.contains(value),
            .rigid = !lookup.mayPermute(type)};
  }

  View viewOf(ir::Value value) {
    if (auto found = views.find(value.key()); found != views.end())
      return found->second;
    ResultInfo info = infoOf(value);
    info.predatesBlock = true;
    result.nodes.emplace_back().reading.results = {value};
    // A literal gets a tensor for each use, so that its users' factors need not agree.
    if (lookup.elementsOf(value.definingOp()) != nullptr)
      return builder.addInput(info, Source::Flexible);
    return views[value.key()] = builder.addInput(info, info.constant ? Source::Constant : Source::Activation);
  }

  void define(ir::Value value, View view) {
    views[value.key()] = std::move(view);
    if (!mayBeCaptured)
      return;
    for (ir::Use use : value.uses()) {
      ir::Operation holder = use.owner;
      while (holder && holder.block() != block)
        holder = holder.parent();
      if (holder != use.owner)
        captures[(holder ? holder : block.terminator()).key()].push_back(use);
    }
  }

  void addCaptures(ir::Operation op) {
    auto found = captures.find(op.key());
    if (found == captures.end())
      return;
    NodeSource source{op, {}, found->second};
    source.reading.operands = mapped(source.captures, &ir::Use::get);
    auto operands = mapped(source.reading.operands, std::bind_front(&BlockReader::viewOf, this));
    builder.addOp(Rule::barrier(operands.size(), 0), operands, {});
    result.nodes.push_back(std::move(source));
  }

  std::optional<Product> productOf(ir::Value size) const {
    if (auto found = products.find(size.key()); found != products.end())
      return found->second;
    std::optional<int64_t> value = size ? torch::constantInt(size) : std::nullopt;
    return value && *value > 0 && *value < kMaxSize ? std::optional(Product{*value, {}}) : std::nullopt;
  }

  bool readArithmetic(ir::Operation op) {
    if (!torch::isIntProduct(op) && !torch::isIntQuotient(op))
      return false;
    std::optional<Product> left = productOf(op.operand(0));
    std::optional<Product> right = productOf(op.operand(1));
    if (!left || !right)
      return true;
    Product value = builder.factors().simplify(*left);
    Product other = builder.factors().simplify(*right);
    if (torch::isIntQuotient(op)) {
      if (!other.factors.empty() || value.coefficient % other.coefficient != 0)
        return true;
      value.coefficient /= other.coefficient;
    } else {
      value.coefficient = multiply(value.coefficient, other.coefficient);
      value.factors.insert(value.factors.end(), other.factors.begin(), other.factors.end());
    }
    if (value.coefficient < kMaxSize)
      products[op.result().key()] = std::move(value);
    return true;
  }

  /// Returns whether the op is nothing more than a query.
  bool readQuery(ir::Operation op) {
    std::optional<torch::Query> query = torch::readQuery(lookup, op);
    if (!query)
      return false;
    View view = viewOf(op.operand(query->operand));
    Factors size = factorsOfDims(view, query->dims);
    if (query->asks == torch::Query::Asks::Size)
      products[op.result().key()] = {1, size};
    result.queries.push_back(
        {op, *query, view.tensor, view.permutes > 0, std::move(size), builder.nodeCount()});
    return query->operand == 0;
  }

  std::optional<View> reshaped(ir::Operation op, const View &view,
                               const std::vector<torch::ReshapeDim> &dims) {
    const Shape &shape = lookup.tensorType(op.result())->shape;
    std::vector<WantedDim> wanted(dims.size());
    for (size_t dim = 0; dim < dims.size(); ++dim) {
      wanted[dim].size = shape[dim];
      if (shape[dim] == kDynamic)
        wanted[dim].known = dims[dim].from.empty() ? productOf(dims[dim].size)
                                                   : Product{1, factorsOfDims(view, dims[dim].from)};
    }
    std::optional<View> plain = builder.reshape(view, wanted);
    if (plain || !isStatic(shape))
      return plain;
    View opaque = builder.addOpaqueReshape(view, shape);
    NodeSource &source = result.nodes.emplace_back(NodeSource{op, {}, {}});
    source.reading = {.row = lookup.rowOf(op),
                      .slots = {{}},
                      .operands = {op.operand(0)},
                      .results = {op.result()},
                      .understood = true};
    return opaque;
  }

  std::optional<View> shuffled(const View &view, const torch::Shuffle &shuffle) {
    // One dimension at a time, so that dynamic sizes cannot be mistaken for each other.
    View split{view.tensor, {}, view.permutes};
    for (size_t dim = 0; dim < view.dims.size(); ++dim) {
      std::vector<WantedDim> wanted(shuffle.parts[dim]);
      for (size_t part = 0; part < wanted.size(); ++part)
        wanted[part].size = shuffle.split[split.dims.size() + part];
      std::optional<View> parts = builder.reshape({view.tensor, {view.dims[dim]}}, wanted);
      if (!parts)
        return std::nullopt;
      split.dims.insert(split.dims.end(), parts->dims.begin(), parts->dims.end());
    }
    View permuted = GraphBuilder::permute(split, shuffle.permutation);
    View merged{permuted.tensor, {}, permuted.permutes};
    auto part = permuted.dims.begin();
    for (int parts : shuffle.merged) {
      Pieces &dim = merged.dims.emplace_back();
      for (auto end = part + parts; part != end; ++part)
        dim.insert(dim.end(), part->begin(), part->end());
    }
    return merged;
  }

  bool readMovement(ir::Operation op) {
    const torch::Row *row = lookup.rowOf(op);
    if (row == nullptr || !row->isMovement() || lookup.tensorType(op.operand(0)) == nullptr)
      return false;
    std::optional<View> view;
    if (std::optional<Order> permutation = torch::readPermutation(lookup, op))
      view = GraphBuilder::permute(viewOf(op.operand(0)), *permutation);
    else if (std::optional<std::vector<torch::ReshapeDim>> dims = torch::readReshape(lookup, op))
      view = reshaped(op, viewOf(op.operand(0)), *dims);
    else if (std::optional<torch::Shuffle> shuffle = torch::readShuffle(lookup, op))
      view = shuffled(viewOf(op.operand(0)), *shuffle);
    if (!view)
      return false;
    result.movements.emplace_back(op, view->tensor);
    define(op.result(), std::move(*view));
    return true;
  }

  /// Literals and lists of operands are read with their users, and an unpack with its list.
  bool isReadElsewhere(ir::Operation op) {
    if (op.resultCount() == 0)
      return false;
    if (op.operandCount() == 0)
      return (op.resultCount() == 1 && lookup.tensorType(op.result()) == nullptr) ||
             lookup.elementsOf(op) != nullptr;
    if (torch::isListConstruct(op))
      return std::ranges::none_of(op.operands(), [](ir::Value item) { return item.type().isTensor(); }) ||
             torch::isOperandList(lookup, op.result());
    return views.contains(op.result().key());
  }

  /// A broadcast's dynamic sizes are often the sizes of another tensor.
  void linkGivenSizes(ir::Operation op, const torch::Reading &reading, ResultInfo &info) const {
    ir::Operation list = op.operand(reading.row->indexOf(torch::Arg::Sizes)).definingOp();
    info.sizes.resize(info.shape.size());
    for (int dim : reading.axes)
      if (std::optional<Product> size = productOf(list.operand(dim)); size && size->coefficient == 1)
        info.sizes[dim] = size->factors;
  }

  void addNode(ir::Operation op) {
    torch::Reading reading = torch::readOp(lookup, op);
    if (reading.operands.empty() && reading.results.empty())
      return;
    auto operands = mapped(reading.operands, std::bind_front(&BlockReader::viewOf, this));
    auto results = mapped(reading.results, std::bind_front(&BlockReader::infoOf, this));
    if (reading.understood && reading.row->kind == torch::Kind::Broadcast)
      linkGivenSizes(op, reading, results.front());
    std::vector<View> produced = builder.addOp(std::exchange(reading.rule, {}), operands, results);
    for (size_t index = 0; index < produced.size(); ++index)
      define(reading.results[index], std::move(produced[index]));
    result.nodes.push_back({op, std::move(reading), {}});
  }

  torch::Lookup &lookup;
  const torch::Constants &constants;
  ir::Block block;
  bool mayBeCaptured = false;
  GraphBuilder builder;
  BlockGraph result;
  std::unordered_map<const void *, View> views;
  std::unordered_map<const void *, Product> products;
  std::unordered_map<const void *, std::vector<ir::Use>> captures;
};

} // namespace

int BlockGraph::tensorOf(ir::Value value) const {
  auto found = tensors.find(value.key());
  return found == tensors.end() ? -1 : found->second;
}

std::string BlockGraph::nameOf(int node) const {
  return nodes[node].op ? std::string(torch::displayName(nodes[node].op)) : "argument";
}

ir::Value BlockGraph::valueOf(int tensor) const {
  PortRef producer = graph.tensors[tensor].producer;
  return nodes[producer.node].reading.results[producer.port - graph.nodes[producer.node].operandCount];
}

bool BlockGraph::reducesInnermost(int node, int64_t minBytes) const {
  const NodeSource &source = nodes[node];
  const std::vector<Item> &items = graph.nodes[node].items;
  if ((!source.is(torch::Kind::Norm) && !source.is(torch::Kind::Reduce)) || items.empty() ||
      std::ranges::count(source.reading.axes, items.back().loop) == 0)
    return false;
  const Tensor &input = graph.tensors[graph.nodes[node].ports.front().tensor];
  return isStatic(input.leafSizes) && input.bytes() >= minBytes;
}

std::optional<BlockGraph> readBlock(torch::Lookup &lookup, const torch::Constants &constants, ir::Block block,
                                    const torch::OpSet &ignored) {
  try {
    return BlockReader(lookup, constants, block).run(ignored);
  } catch (const std::length_error &) {
    return std::nullopt;
  }
}

} // namespace torch_layout
