#include "torch-layout/Layout/Materialiser.h"

#include "torch-layout/Core/Layouts.h"
#include "torch-layout/Torch/Rebuild.h"

namespace torch_layout {

namespace {

Dims withoutUnits(Dims dims) {
  std::erase(dims, Order());
  return dims;
}

/// Cuts `dim` wherever a dimension of `to` begins.
Dims cutAt(const Order &dim, const Dims &to) {
  Dims parts;
  for (int leaf : dim) {
    if (parts.empty() || std::ranges::any_of(to, [&](const Order &other) { return other[0] == leaf; }))
      parts.emplace_back();
    parts.back().push_back(leaf);
  }
  return parts;
}

} // namespace

ShapedValue Materialiser::produced(int tensor) const {
  return states[tensor].rebuilt.value_or(
      ShapedValue{block.valueOf(tensor), block.graph.port(block.graph.tensors[tensor].producer).dims});
}

Dims Materialiser::storedDims(int tensor) const {
  const Order &lowered = block.graph.port(block.graph.tensors[tensor].producer).rule.lowered;
  return lowered.empty() ? produced(tensor).dims : lowered.apply(produced(tensor).dims);
}

std::vector<ir::Value> Materialiser::build(int index, const Form &form, std::vector<ir::Value> operands) {
  const Node &node = block.graph.nodes[index];
  const NodeSource &source = block.nodes[index];
  std::vector<Shape> shapes;
  for (size_t port = node.operandCount; port < node.ports.size(); ++port)
    shapes.push_back(block.graph.tensors[node.ports[port].tensor].shape(form.ports[port]));
  return torch::rebuild(builder, {source.op, source.reading, form, std::move(operands), std::move(shapes)});
}

ir::Value Materialiser::measureLeaf(Factor leaf) {
  int origin = block.factors.origin(leaf).tensor;
  const Tensor &tensor = block.graph.tensors[origin];
  ShapedValue shaped = produced(origin);
  for (int dim = 0; dim < std::ssize(shaped.dims); ++dim) {
    Factors leaves = shaped.dims[dim].apply(tensor.leaves);
    auto found = std::ranges::find(leaves, leaf);
    if (found == leaves.end())
      continue;
    leaves.erase(found);
    if (int64_t others = block.factors.size(leaves); others != kDynamic) {
      ir::Value size = builder.size(shaped.value, dim);
      return others == 1 ? size : builder.quotient(size, builder.integer(others));
    }
  }
  throw std::logic_error("a dynamic size has no dimension to be measured on");
}

ir::Value Materialiser::size(int tensor, const Factors &factors) {
  Factors leaves = block.factors.leaves(factors);
  if (block.graph.tensors[tensor].source != Source::Flexible) {
    ShapedValue shaped = produced(tensor);
    for (int dim = 0; dim < std::ssize(shaped.dims); ++dim)
      if (std::ranges::is_permutation(shaped.dims[dim].apply(block.graph.tensors[tensor].leaves), leaves))
        return builder.size(shaped.value, dim);
  }
  Product product = block.factors.simplify({1, factors});
  ir::Value result = product.coefficient != 1 || product.factors.empty()
                         ? builder.integer(product.coefficient)
                         : ir::Value{};
  for (Factor leaf : product.factors)
    result = result ? builder.times(measureLeaf(leaf), result) : measureLeaf(leaf);
  return result;
}

ir::Value Materialiser::reshape(int index, const ShapedValue &from, const Dims &to) {
  const Tensor &tensor = block.graph.tensors[index];
  if (isStatic(tensor.leafSizes))
    return builder.view(from.value, tensor.shape(to));
  // The stock lowering has to guess how a view's dynamic sizes line up. These ops leave it no doubt.
  Dims source = withoutUnits(from.dims);
  Dims target = withoutUnits(to);
  if (source == target)
    return builder.matchUnitDims(from.value, tensor.shape(to));

  ir::Value value = builder.matchUnitDims(from.value, tensor.shape(source));
  Dims parts;
  for (const Order &dim : source) {
    Dims cut = cutAt(dim, target);
    if (cut.size() > 1) {
      auto sizes = mapped(cut, [&](const Order &part) { return size(index, part.apply(tensor.leaves)); });
      value = builder.unflatten(value, static_cast<int>(parts.size()), tensor.shape(cut), sizes);
    }
    parts.insert(parts.end(), cut.begin(), cut.end());
  }
  auto part = parts.begin();
  for (int dim = 0; dim < std::ssize(target); ++dim) {
    int count = 0;
    for (; part != parts.end() && target[dim].contains((*part)[0]); ++part)
      ++count;
    if (count > 1)
      value = builder.collapse(value, dim, dim + count - 1);
  }
  return builder.matchUnitDims(value, tensor.shape(to));
}

ShapedValue Materialiser::permuted(int tensor, const Dims &dims) {
  const ShapedValue &stored = states[tensor].built.front();
  Transposition step = transposition(stored.dims, dims);
  return {builder.permute(reshape(tensor, stored, step.dims), step.permutation),
          step.permutation.apply(step.dims)};
}

ShapedValue Materialiser::rearrangedLiteral(int index, const Dims &dims) {
  const Tensor &tensor = block.graph.tensors[index];
  ir::Operation literal = block.valueOf(index).definingOp();
  Order order = flatten(dims);
  int64_t elementBytes = builder.lookups().elementsOf(literal)->elementBytes();
  ir::Value &shared = literals[{literal.key(), tensor.leafSizes, order}];
  if (!shared)
    shared = builder.rearrangedLiteral(literal, tensor.shape(dims), [&](const char *source, char *target) {
      permuteElements(source, target, tensor.leafSizes, order, elementBytes);
    });
  return {builder.view(shared, tensor.shape(dims)), dims};
}

ShapedValue Materialiser::recomputed(int tensor, const Dims &dims) {
  PortRef producer = block.graph.tensors[tensor].producer;
  const Node &node = block.graph.nodes[producer.node];
  // Every loop of a flexible node is free, so some layout always matches.
  Order layout =
      layoutsMatching(block.graph, node, node.ports[producer.port], flatten(dims), {node.inputLayout()})
          .at(0);
  Form form = formOf(block.graph, node, layout, {producer.port, dims});
  auto operands = mapped(range(0, node.operandCount),
                         [&](int port) { return get(node.ports[port].tensor, form.ports[port]); });
  return {build(producer.node, form, std::move(operands))[producer.port - node.operandCount],
          form.ports[producer.port]};
}

ir::Value Materialiser::get(int index, const Dims &dims) {
  const Tensor &tensor = block.graph.tensors[index];
  std::vector<ShapedValue> &built = states[index].built;
  bool isFlexible = tensor.source == Source::Flexible;
  if (built.empty() && !tensor.hidesPermute &&
      !(isFlexible && block.graph.nodes[tensor.producer.node].stale)) {
    // This permute only undoes the one that the lowering puts after the producer.
    const Order &lowered = block.graph.port(tensor.producer).rule.lowered;
    ir::Value value = produced(index).value;
    built.push_back({lowered.empty() ? value : builder.permute(value, lowered), storedDims(index)});
  }
  if (auto same = std::ranges::find(built, dims, &ShapedValue::dims); same != built.end())
    return same->value;

  Order order = flatten(dims);
  auto shaped =
      std::ranges::find_if(built, [&](const ShapedValue &form) { return flatten(form.dims) == order; });
  if (shaped == built.end()) {
    ShapedValue made;
    if (!isFlexible)
      made = permuted(index, dims);
    else
      made = block.nodes[tensor.producer.node].op ? recomputed(index, dims) : rearrangedLiteral(index, dims);
    shaped = built.insert(built.end(), std::move(made));
  }
  if (shaped->dims == dims)
    return shaped->value;
  ir::Value value = reshape(index, *shaped, dims);
  built.push_back({value, dims});
  return value;
}

} // namespace torch_layout
