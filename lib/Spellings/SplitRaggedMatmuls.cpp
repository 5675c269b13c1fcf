// A back end that computes a matmul in tiles runs several times slower when no large tile divides its rows
// or its columns, as with the 197 tokens of a vision transformer. Such a matmul is split into the part that
// whole tiles cover, and the rest.
#include "torch-layout/Spellings/Spellings.h"
#include "torch-layout/Torch/MatmulParts.h"

namespace torch_layout {

bool splitRaggedMatmuls(Workspace &work) {
  std::optional<MatmulTile> tile = work.target.profile.matmulTile;
  return tile && work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    std::optional<torch::PlainMatmul> matmul = torch::PlainMatmul::read(work.lookup, op);
    if (!matmul || work.constants().contains(op.result()) ||
        !work.target.profile.isLargeLayer(matmul->multiplications()))
      return {};
    int64_t rows = torch::wholeTiles(matmul->rows(), tile->rows);
    int64_t columns = torch::wholeTiles(matmul->columns(), tile->columns);
    bool isRagged = rows < matmul->rows() || columns < matmul->columns();
    return isRagged ? matmul->inParts(builder, rows, columns) : ir::Value{};
  });
}

} // namespace torch_layout
