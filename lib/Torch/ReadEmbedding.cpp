// The reader for a look-up of rows.
#include "torch-layout/Torch/Readers.h"

namespace torch_layout::torch {

/// The indices may come in any order. The features stay innermost, where each row is read in one piece.
bool readEmbedding(const Subject &subject) {
  const Shape &table = subject.operandType(0).shape;
  Shape rows = subject.operandType(1).shape;
  if (table.size() != 2 || table[1] < 2)
    return false;
  int rank = static_cast<int>(rows.size());
  rows.push_back(table[1]);
  Rule &rule = subject.reading.rule;
  rule.loops.resize(rank);
  rule.loops.push_back({.freedom = Freedom::Whole, .isAxis = true});
  rule.axisDims = {-1};
  rule.operands = {{{}, Missing::OwnLayout}, {fullPort(rank).axes, Missing::Dropped}};
  rule.results = {fullPort(rank + 1)};
  return subject.resultType().shape == rows;
}

} // namespace torch_layout::torch
