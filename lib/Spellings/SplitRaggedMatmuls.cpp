// Splits a matmul into the part that whole tiles cover and the rest, which can be several times faster. When:
// The profile has a `matmul_tile`, and a static float32 matmul of a million multiplications has a size of
// more than two tiles with no divisor from above half a tile up to a tile. A ViT's 197 rows become 192 and 5.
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
