// A product of activations and a weight, in the cheapest of its forms.
#pragma once

#include "torch-layout/Spellings/Layer.h"

namespace torch_layout {

class WeightProduct {
public:
  /// `left` is [..., K]. With `isBatched`, there is a weight for each entry of its first dimension.
  WeightProduct(const Setting &setting, const Shape &left, int64_t columns, Layer::Weight weight,
                bool isBatched = false);

  /// `filters` is as for `torch::multiplyByRows`.
  ir::Value build(torch::Builder &builder, ir::Value left, ir::Value filters) const;

  LayerCost cost;
  /// The columns in each block of the packed weight; 0 if it is not packed.
  int64_t packedWidth = 0;

private:
  /// The dimensions from this one to the last but one are merged into one; or -1.
  int firstMerged = -1;
  /// With dynamic rows, `paddedRows` is the size of one chunk.
  int64_t paddedRows = 0, paddedColumns = 0;
};

} // namespace torch_layout
