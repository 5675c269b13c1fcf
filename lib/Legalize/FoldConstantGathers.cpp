// Computes a gather from a literal at constant positions, such as Swin's table of position biases. When: The
// target is TOSA, which would otherwise gather on every run.
#include "torch-layout/Legalize/Legalize.h"
#include "torch-layout/Torch/Indexing.h"

#include <cstring>

namespace torch_layout {

bool foldConstantGathers(Workspace &work) {
  return !work.target.lowering.foldsConstantGathers &&
         work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
           const torch::Row *row = work.lookup.rowOf(op);
           if (row == nullptr || row->copy != Copy::Gather)
             return {};
           const ir::Elements *table = torch::literalBehind(work.lookup, op.operand(0));
           ir::Type dtype = op.result().type().tensorDtype();
           Shape positions = table != nullptr ? torch::readPositions(work.lookup, op) : Shape();
           if (positions.empty() || dtype.bitWidth() == 1)
             return {};
           std::vector<char> source = table->bytes();
           int64_t width = table->elementBytes();
           std::vector<std::byte> bytes(positions.size() * width);
           for (size_t at = 0; at < positions.size(); ++at)
             std::memcpy(&bytes[at * width], &source[positions[at] * width], width);
           return builder.literal(torch::shapeOf(op.result()), dtype, bytes);
         });
}

} // namespace torch_layout
