// Computes a matmul in two parts. IREE fuses it with the pointwise ops and permutes after it, its epilogue,
// and with data tiling cannot compile such a loop if it stores two tensors. Slices and a cat keep them apart.
// When: The profile has a `matmul_tile`, the function's convolutions have become matmuls, and the loop before
// or after this one stores two tensors, as at a skip of a U-Net or in a pre-activation block.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/ChannelsLast.h"
#include "torch-layout/Torch/MatmulParts.h"

#include <ranges>

namespace torch_layout {

namespace {

using namespace torch;

/// Finds what each op's epilogue stores. An op is known by its position in the function.
class Epilogues {
public:
  explicit Epilogues(Workspace &work) : work(work), ops(work.ops()), epilogues(ops.size()) {
    for (ir::Operation op : std::views::reverse(ops))
      if (work.lookup.is(op, Kind::Reduce) || (isLoopOrView(op) && onlyFeedsReduction(op)))
        reducing.insert(op.key());
    for (size_t position = 0; position < ops.size(); ++position)
      add(position);
  }

  /// The ops whose epilogue is a fork, reads from one or joins one.
  OpSet besideForks() const {
    auto forks = [&](size_t root) { return epilogues[root].stored.size() > 1; };
    OpSet result;
    for (size_t root = 0; root < ops.size(); ++root) {
      if (forks(root) || std::ranges::any_of(epilogues[root].sources, forks) ||
          std::ranges::any_of(epilogues[root].joins, forks))
        result.insert(ops[root].key());
    }
    return result;
  }

private:
  struct Epilogue {
    /// Each tensor, and whether it is stored transposed.
    std::set<std::pair<const void *, bool>> stored;
    /// The roots of the others that it, or its root, reads from.
    std::set<size_t> sources;
    /// Those whose pointwise ops read from it, as a residual sum does. IREE may fuse them with either root.
    std::set<size_t> joins;
  };
  struct Member {
    size_t root;
    /// A view shares that of its operand.
    const void *tensor;
  };

  bool is(ir::Operation op, Kind kind) const { return work.lookup.is(op, kind); }
  bool isLoopOrView(ir::Operation op) const {
    return is(op, Kind::Pointwise) || is(op, Kind::Permute) || is(op, Kind::Reshape) || is(op, Kind::Channel);
  }
  bool onlyFeedsReduction(ir::Operation op) const {
    ir::Operation user = op.result().onlyUser();
    return user && reducing.contains(user.key());
  }

  /// What widens a tensor, or only feeds a reduction, is fused with its user instead.
  bool extends(ir::Operation op, ir::Value operand) const {
    if (!isLoopOrView(op) || reducing.contains(op.key()))
      return false;
    const TensorType *from = work.lookup.tensorType(operand);
    const TensorType *to = work.lookup.tensorType(op.result());
    return from != nullptr && to != nullptr && isStatic(from->shape) && isStatic(to->shape) &&
           product(from->shape) == product(to->shape) && to->elementBytes <= from->elementBytes;
  }

  /// IREE transposes the operands of a cat that is not along the outermost dim.
  bool isInnerCat(ir::Operation op) const {
    Reading reading = work.lookup.is(op, Variant::Cat) ? readOp(work.lookup, op) : Reading();
    return reading.understood &&
           std::ranges::any_of(shapeOf(op.result()) | std::views::take(reading.axes.front()),
                               [](int64_t size) { return size != 1; });
  }

  void add(size_t position) {
    ir::Operation op = ops[position];
    std::vector<ir::Value> inputs = op.operands();
    std::erase_if(inputs, [&](ir::Value input) { return !members.contains(input.key()); });
    auto rootOf = [&](ir::Value input) { return members.at(input.key()).root; };
    // An op can only join the last of the loops that it waits for.
    auto latest = std::ranges::max_element(inputs, {}, rootOf);
    size_t root = latest != inputs.end() && extends(op, *latest) ? rootOf(*latest) : position;
    bool transposes = isListConstruct(op) && std::ranges::any_of(op.result().uses(), [&](ir::Use use) {
                        return isInnerCat(use.owner);
                      });
    for (ir::Value input : inputs) {
      auto [source, tensor] = members.at(input.key());
      // The result of any other root is in memory already.
      bool isStored = is(ops[source], Kind::Matmul) || isLoopOrView(ops[source]) ||
                      std::ranges::count(ops[source].results(), tensor, &ir::Value::key) == 0;
      if (source == root || !isStored || is(op, Kind::Query))
        continue;
      epilogues[source].stored.emplace(tensor, transposes);
      epilogues[root].sources.insert(source);
      if (root != position)
        epilogues[source].joins.insert(root);
    }
    for (ir::Value result : op.results()) {
      bool isView = root != position && is(op, Kind::Reshape);
      if (!work.constants().contains(result) && work.lookup.tensorType(result) != nullptr)
        members.emplace(result.key(), Member{root, isView ? members.at(latest->key()).tensor : result.key()});
    }
  }

  Workspace &work;
  std::vector<ir::Operation> ops;
  OpSet reducing;
  std::unordered_map<const void *, Member> members;
  std::vector<Epilogue> epilogues;
};

/// Neither part is ragged.
int64_t firstRows(int64_t rows, int64_t tile) {
  bool halves = rows % 2 == 0 && wholeTiles(rows / 2, tile) == rows / 2;
  return halves || rows <= tile ? rows / 2 : (rows - 1) / tile * tile;
}

} // namespace

bool splitForkedMatmuls(Workspace &work) {
  std::optional<MatmulTile> tile = work.target.profile.matmulTile;
  if (!tile || !work.function.attribute(kConvolvesByMatmuls))
    return false;
  OpSet forked = Epilogues(work).besideForks();
  return work.replaceEach([&](Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<PlainMatmul> matmul =
        forked.contains(op.key()) ? PlainMatmul::read(work.lookup, op) : std::nullopt;
    if (!matmul || matmul->rows() <= 2 ||
        std::max(product(matmul->shape), product(shapeOf(matmul->reading.operands[0]))) <=
            work.target.profile.maxForkedMatmulElements)
      return {};
    return matmul->inParts(builder, firstRows(matmul->rows(), tile->rows), matmul->columns());
  });
}

} // namespace torch_layout
