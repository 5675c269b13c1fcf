// Reduces the shift of a `roll` modulo the size of its dim, which the stock decomposition fails to do. When:
// A constant shift goes round a static dim more than once.
#include "torch-layout/Legalize/Legalize.h"

namespace torch_layout {

bool wrapRollShifts(Workspace &work) {
  torch::Lookup &lookup = work.lookup;
  return work.replaceEach([&](torch::Builder &builder, ir::Operation op) -> ir::Value {
    if (!lookup.is(op, torch::Variant::Roll))
      return {};
    Shape shape = torch::shapeOf(op.operand(0));
    std::optional<Shape> shifts = lookup.constantInts(op.operand(1));
    std::optional<Shape> dims = lookup.constantInts(op.operand(2));
    if (!shifts || !dims || shifts->size() != dims->size())
      return {};
    Shape wrapped = *shifts;
    for (size_t index = 0; index < wrapped.size(); ++index) {
      std::optional<int> dim = wrapAxis((*dims)[index], static_cast<int>(shape.size()));
      if (dim && shape[*dim] > 0)
        wrapped[index] %= shape[*dim];
    }
    return wrapped == *shifts ? ir::Value{}
                              : builder.again(op, {{1, builder.intList(wrapped)}}, op.result().type());
  });
}

} // namespace torch_layout
