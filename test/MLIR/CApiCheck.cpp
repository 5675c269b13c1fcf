// Compiles only if our declarations agree with MLIR's own headers: each function is compared by its
// type, and each struct field by field.

#include <mlir-c/AffineMap.h>
#include <mlir-c/BuiltinAttributes.h>
#include <mlir-c/BuiltinTypes.h>
#include <mlir-c/Diagnostics.h>
#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>
#include <mlir-c/Rewrite.h>

#include <cstddef>
#include <type_traits>

#define C_FUNCTION(name, ...) static_assert(std::is_same_v<decltype(name), __VA_ARGS__>);
#include "torch-layout/MLIR/CApi.def"

namespace ours {
#include "torch-layout/MLIR/CApiTypes.h"
} // namespace ours

#define SAME_SIZE(type) static_assert(sizeof(ours::type) == sizeof(::type))
#define SAME_FIELD(type, field)                                                                              \
  static_assert(offsetof(ours::type, field) == offsetof(::type, field) &&                                    \
                sizeof(decltype(ours::type::field)) == sizeof(decltype(::type::field)))

SAME_SIZE(MlirAffineExpr);
SAME_SIZE(MlirAffineMap);
SAME_SIZE(MlirAttribute);
SAME_SIZE(MlirBlock);
SAME_SIZE(MlirContext);
SAME_SIZE(MlirDialectHandle);
SAME_SIZE(MlirExternalPass);
SAME_SIZE(MlirFrozenRewritePatternSet);
SAME_SIZE(MlirGreedyRewriteDriverConfig);
SAME_SIZE(MlirIdentifier);
SAME_SIZE(MlirLocation);
SAME_SIZE(MlirOpOperand);
SAME_SIZE(MlirOpPassManager);
SAME_SIZE(MlirOperation);
SAME_SIZE(MlirPass);
SAME_SIZE(MlirPassManager);
SAME_SIZE(MlirPatternRewriter);
SAME_SIZE(MlirRegion);
SAME_SIZE(MlirRewritePattern);
SAME_SIZE(MlirRewritePatternSet);
SAME_SIZE(MlirRewriterBase);
SAME_SIZE(MlirType);
SAME_SIZE(MlirTypeID);
SAME_SIZE(MlirValue);

SAME_SIZE(MlirStringRef);
SAME_FIELD(MlirStringRef, data);
SAME_FIELD(MlirStringRef, length);

SAME_SIZE(MlirLogicalResult);
SAME_FIELD(MlirLogicalResult, value);

SAME_SIZE(MlirNamedAttribute);
SAME_FIELD(MlirNamedAttribute, name);
SAME_FIELD(MlirNamedAttribute, attribute);

SAME_SIZE(MlirOperationState);
SAME_FIELD(MlirOperationState, name);
SAME_FIELD(MlirOperationState, location);
SAME_FIELD(MlirOperationState, nResults);
SAME_FIELD(MlirOperationState, results);
SAME_FIELD(MlirOperationState, nOperands);
SAME_FIELD(MlirOperationState, operands);
SAME_FIELD(MlirOperationState, nRegions);
SAME_FIELD(MlirOperationState, regions);
SAME_FIELD(MlirOperationState, nSuccessors);
SAME_FIELD(MlirOperationState, successors);
SAME_FIELD(MlirOperationState, nAttributes);
SAME_FIELD(MlirOperationState, attributes);
SAME_FIELD(MlirOperationState, enableResultTypeInference);

SAME_SIZE(MlirExternalPassCallbacks);
SAME_FIELD(MlirExternalPassCallbacks, construct);
SAME_FIELD(MlirExternalPassCallbacks, destruct);
SAME_FIELD(MlirExternalPassCallbacks, initialize);
SAME_FIELD(MlirExternalPassCallbacks, clone);
SAME_FIELD(MlirExternalPassCallbacks, run);

SAME_SIZE(MlirRewritePatternCallbacks);
SAME_FIELD(MlirRewritePatternCallbacks, construct);
SAME_FIELD(MlirRewritePatternCallbacks, destruct);
SAME_FIELD(MlirRewritePatternCallbacks, matchAndRewrite);
