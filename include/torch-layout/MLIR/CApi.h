// The C functions that we call in torch-mlir's libTorchMLIRAggregateCAPI. Its wheel has no headers.
#pragma once

#include <cstddef>
#include <cstdint>

#ifndef MLIR_C_IR_H
#include "torch-layout/MLIR/CApiTypes.h"
#endif

// NOLINTBEGIN
extern "C" {

MlirStringRef mlirIdentifierStr(MlirIdentifier);
void mlirLocationPrint(MlirLocation, MlirStringCallback, void *);
MlirLocation mlirLocationUnknownGet(MlirContext);
void mlirEmitError(MlirLocation, const char *);

MlirOperationState mlirOperationStateGet(MlirStringRef, MlirLocation);
void mlirOperationStateAddResults(MlirOperationState *, intptr_t, const MlirType *);
void mlirOperationStateAddOperands(MlirOperationState *, intptr_t, const MlirValue *);
MlirOperation mlirOperationCreate(MlirOperationState *);
MlirOperation mlirOperationClone(MlirOperation);
void mlirOperationDestroy(MlirOperation);
MlirContext mlirOperationGetContext(MlirOperation);
MlirIdentifier mlirOperationGetName(MlirOperation);
MlirLocation mlirOperationGetLocation(MlirOperation);
MlirBlock mlirOperationGetBlock(MlirOperation);
MlirOperation mlirOperationGetParentOperation(MlirOperation);
MlirOperation mlirOperationGetNextInBlock(MlirOperation);
intptr_t mlirOperationGetNumOperands(MlirOperation);
MlirValue mlirOperationGetOperand(MlirOperation, intptr_t);
void mlirOperationSetOperand(MlirOperation, intptr_t, MlirValue);
intptr_t mlirOperationGetNumResults(MlirOperation);
MlirValue mlirOperationGetResult(MlirOperation, intptr_t);
intptr_t mlirOperationGetNumRegions(MlirOperation);
MlirRegion mlirOperationGetRegion(MlirOperation, intptr_t);
intptr_t mlirOperationGetNumAttributes(MlirOperation);
MlirNamedAttribute mlirOperationGetAttribute(MlirOperation, intptr_t);
MlirAttribute mlirOperationGetAttributeByName(MlirOperation, MlirStringRef);
bool mlirOperationRemoveAttributeByName(MlirOperation, MlirStringRef);
void mlirOperationSetAttributeByName(MlirOperation, MlirStringRef, MlirAttribute);
void mlirOperationWriteBytecode(MlirOperation, MlirStringCallback, void *);

MlirBlock mlirRegionGetFirstBlock(MlirRegion);
void mlirRegionTakeBody(MlirRegion, MlirRegion);
MlirBlock mlirBlockGetNextInRegion(MlirBlock);
MlirOperation mlirBlockGetFirstOperation(MlirBlock);
MlirOperation mlirBlockGetTerminator(MlirBlock);
MlirOperation mlirBlockGetParentOperation(MlirBlock);
intptr_t mlirBlockGetNumArguments(MlirBlock);
MlirValue mlirBlockGetArgument(MlirBlock, intptr_t);
void mlirBlockInsertOwnedOperationBefore(MlirBlock, MlirOperation, MlirOperation);

MlirType mlirValueGetType(MlirValue);
void mlirValueSetType(MlirValue, MlirType);
bool mlirValueIsAOpResult(MlirValue);
MlirOperation mlirOpResultGetOwner(MlirValue);
MlirOpOperand mlirValueGetFirstUse(MlirValue);
void mlirValueReplaceAllUsesOfWith(MlirValue, MlirValue);
MlirOpOperand mlirOpOperandGetNextUse(MlirOpOperand);
MlirOperation mlirOpOperandGetOwner(MlirOpOperand);
unsigned mlirOpOperandGetOperandNumber(MlirOpOperand);

MlirContext mlirTypeGetContext(MlirType);
MlirType mlirTypeParseGet(MlirContext, MlirStringRef);
void mlirTypePrint(MlirType, MlirStringCallback, void *);
bool mlirTypeIsAInteger(MlirType);
MlirType mlirIntegerTypeGet(MlirContext, unsigned);
unsigned mlirIntegerTypeGetWidth(MlirType);
bool mlirTypeIsAFloat(MlirType);
unsigned mlirFloatTypeGetWidth(MlirType);
MlirType mlirF64TypeGet(MlirContext);
bool mlirTypeIsAComplex(MlirType);
MlirType mlirComplexTypeGetElementType(MlirType);
bool mlirTypeIsAShaped(MlirType);
bool mlirTypeIsARankedTensor(MlirType);
MlirType mlirRankedTensorTypeGet(intptr_t, const int64_t *, MlirType, MlirAttribute);
MlirAttribute mlirRankedTensorTypeGetEncoding(MlirType);
MlirType mlirShapedTypeGetElementType(MlirType);
MlirType mlirFunctionTypeGet(MlirContext, intptr_t, const MlirType *, intptr_t, const MlirType *);

MlirType mlirAttributeGetType(MlirAttribute);
bool mlirAttributeIsAInteger(MlirAttribute);
MlirAttribute mlirIntegerAttrGet(MlirType, int64_t);
int64_t mlirIntegerAttrGetValueInt(MlirAttribute);
MlirAttribute mlirFloatAttrDoubleGet(MlirContext, MlirType, double);
bool mlirAttributeIsAString(MlirAttribute);
MlirAttribute mlirStringAttrGet(MlirContext, MlirStringRef);
MlirStringRef mlirStringAttrGetValue(MlirAttribute);
MlirAttribute mlirTypeAttrGet(MlirType);
MlirAttribute mlirUnitAttrGet(MlirContext);
bool mlirAttributeIsAFlatSymbolRef(MlirAttribute);
MlirStringRef mlirFlatSymbolRefAttrGetValue(MlirAttribute);

MlirAttribute mlirAffineMapAttrGet(MlirAffineMap);
MlirAffineMap mlirAffineMapAttrGetValue(MlirAttribute);
MlirAffineMap mlirAffineMapGet(MlirContext, intptr_t, intptr_t, intptr_t, MlirAffineExpr *);
MlirContext mlirAffineMapGetContext(MlirAffineMap);
intptr_t mlirAffineMapGetNumDims(MlirAffineMap);
intptr_t mlirAffineMapGetNumSymbols(MlirAffineMap);
intptr_t mlirAffineMapGetNumResults(MlirAffineMap);
MlirAffineExpr mlirAffineMapGetResult(MlirAffineMap, intptr_t);

int64_t mlirElementsAttrGetNumElements(MlirAttribute);
bool mlirAttributeIsADenseElements(MlirAttribute);
bool mlirDenseElementsAttrIsSplat(MlirAttribute);
MlirAttribute mlirDenseElementsAttrReshapeGet(MlirAttribute, MlirType);
const void *mlirDenseElementsAttrGetRawData(MlirAttribute);
MlirAttribute mlirDenseElementsAttrRawBufferGet(MlirType, size_t, const void *);
bool mlirDenseElementsAttrGetBoolValue(MlirAttribute, intptr_t);
MlirAttribute mlirDenseElementsAttrBoolGet(MlirType, intptr_t, const int *);
bool mlirAttributeIsADenseResourceElements(MlirAttribute);
MlirAttribute mlirUnmanagedDenseResourceElementsAttrGet(MlirType, MlirStringRef, void *, size_t, size_t, bool,
                                                        void (*)(void *, const void *, size_t, size_t),
                                                        void *);

MlirTypeID mlirTypeIDCreate(const void *);
MlirPass mlirCreateExternalPass(MlirTypeID, MlirStringRef, MlirStringRef, MlirStringRef, MlirStringRef,
                                intptr_t, MlirDialectHandle *, MlirExternalPassCallbacks, void *);
void mlirExternalPassSignalFailure(MlirExternalPass);
MlirOpPassManager mlirPassManagerGetAsOpPassManager(MlirPassManager);
MlirOpPassManager mlirOpPassManagerGetNestedUnder(MlirOpPassManager, MlirStringRef);
void mlirOpPassManagerAddOwnedPass(MlirOpPassManager, MlirPass);

MlirRewritePattern mlirOpRewritePatternCreate(MlirStringRef, unsigned, MlirContext,
                                              MlirRewritePatternCallbacks, void *, size_t, MlirStringRef *);
MlirRewritePatternSet mlirRewritePatternSetCreate(MlirContext);
void mlirRewritePatternSetAdd(MlirRewritePatternSet, MlirRewritePattern);
void mlirRewritePatternSetDestroy(MlirRewritePatternSet);
MlirFrozenRewritePatternSet mlirFreezeRewritePattern(MlirRewritePatternSet);
void mlirFrozenRewritePatternSetDestroy(MlirFrozenRewritePatternSet);
MlirGreedyRewriteDriverConfig mlirGreedyRewriteDriverConfigCreate(void);
void mlirGreedyRewriteDriverConfigDestroy(MlirGreedyRewriteDriverConfig);
void mlirGreedyRewriteDriverConfigEnableFolding(MlirGreedyRewriteDriverConfig, bool);
void mlirGreedyRewriteDriverConfigEnableConstantCSE(MlirGreedyRewriteDriverConfig, bool);
MlirLogicalResult mlirApplyPatternsAndFoldGreedilyWithOp(MlirOperation, MlirFrozenRewritePatternSet,
                                                         MlirGreedyRewriteDriverConfig);
MlirRewriterBase mlirPatternRewriterAsBase(MlirPatternRewriter);
void mlirRewriterBaseSetInsertionPointBefore(MlirRewriterBase, MlirOperation);
MlirOperation mlirRewriterBaseInsert(MlirRewriterBase, MlirOperation);
void mlirRewriterBaseReplaceOpWithValues(MlirRewriterBase, MlirOperation, intptr_t, const MlirValue *);

bool torchMlirTypeIsATorchOptional(MlirType);
MlirType torchMlirTorchOptionalTypeGetContained(MlirType);
bool torchMlirTypeIsATorchNonValueTensor(MlirType);
bool torchMlirTypeIsATorchValueTensor(MlirType);
MlirType torchMlirTorchValueTensorTypeGet(MlirContext, intptr_t, const int64_t *, MlirType);
bool torchMlirTorchValueTensorTypeHasSizes(MlirType);
bool torchMlirTorchValueTensorTypeHasDtype(MlirType);
int64_t torchMlirTorchValueTensorTypeGetRank(MlirType);
int64_t torchMlirTorchValueTensorTypeGetSizes(MlirType, int64_t *);
MlirType torchMlirTorchValueTensorTypeGetDtype(MlirType);

} // extern "C"
// NOLINTEND
