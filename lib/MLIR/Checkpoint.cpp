#include "torch-layout/MLIR/Checkpoint.h"

namespace torch_layout::ir {

namespace {

void restore(MlirOperation op, MlirOperation copy) {
  for (intptr_t index = 0; index < mlirOperationGetNumRegions(op); ++index)
    mlirRegionTakeBody(mlirOperationGetRegion(op, index), mlirOperationGetRegion(copy, index));
  for (intptr_t index = mlirOperationGetNumAttributes(op) - 1; index >= 0; --index) {
    MlirStringRef name = mlirIdentifierStr(mlirOperationGetAttribute(op, index).name);
    if (mlirOperationGetAttributeByName(copy, name).ptr == nullptr)
      mlirOperationRemoveAttributeByName(op, name);
  }
  for (intptr_t index = 0; index < mlirOperationGetNumAttributes(copy); ++index) {
    MlirNamedAttribute old = mlirOperationGetAttribute(copy, index);
    mlirOperationSetAttributeByName(op, mlirIdentifierStr(old.name), old.attribute);
  }
}

} // namespace

Checkpoint::Checkpoint(const std::vector<Operation> &ops) {
  for (Operation op : ops)
    copies.emplace_back(op, op.clone());
}

Checkpoint::~Checkpoint() {
  for (auto [op, copy] : copies) {
    if (std::uncaught_exceptions() > exceptions)
      restore(op.raw, copy.raw);
    copy.erase();
  }
}

} // namespace torch_layout::ir
