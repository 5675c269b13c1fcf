// The reader for each kind of row. Each returns false if the op is not as the row describes.
#pragma once

#include "torch-layout/Torch/Reading.h"

namespace torch_layout::torch {

/// An op being read. `reading` already lists its tensors, all of which have a TensorType.
struct Subject {
  Lookup &lookup;
  ir::Operation op;
  const Row &row;
  Reading &reading;

  const TensorType &operandType(size_t port) const { return *lookup.tensorType(reading.operands[port]); }
  const TensorType &resultType(size_t port = 0) const { return *lookup.tensorType(reading.results[port]); }
  Arg argOf(size_t port) const { return row.operand(reading.slots[port].operand); }
  /// Null if the row has no such operand.
  ir::Value operand(Arg arg) const { return row.has(arg) ? op.operand(row.indexOf(arg)) : ir::Value{}; }
};

bool readPointwise(const Subject &subject);
/// Reduce, Along, Gather and Channel rows.
bool readAxisOp(const Subject &subject);
bool readIndex(const Subject &subject);
bool readEmbedding(const Subject &subject);
bool readPad(const Subject &subject);
bool readBroadcast(const Subject &subject);
bool readRepeat(const Subject &subject);
bool readNorm(const Subject &subject);

bool readMatmul(const Subject &subject);
bool readConvolution(const Subject &subject);
bool readWindow(const Subject &subject);
bool readAttention(const Subject &subject);

/// Axes for a tensor whose dimensions line up with the last ones of `full`. Nothing if they do not.
std::optional<PortRule> broadcastPort(const Shape &shape, const Shape &full);
/// Axes that send dimension i to loop i.
PortRule fullPort(int rank);

} // namespace torch_layout::torch
