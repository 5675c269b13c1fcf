// Removes copies that are made only to match a matmul's batch, as in grouped-query attention.
#pragma once

#include "torch-layout/Core/Graph.h"

namespace torch_layout {

/// Where the right operand of a matmul is repeated along its innermost batch factors, makes those
/// factors rows of the left operand and takes them out of the right one, back to the broadcast.
/// The nodes on the way become stale.
void regroupRepeatedOperands(Graph &graph);

} // namespace torch_layout
