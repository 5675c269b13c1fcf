// The types of MLIR's C API that CApi.h needs. It includes nothing and has no guard, so that
// test/MLIR/CApiCheck.cpp can read it into a namespace beside the official headers.
// NOLINTBEGIN
#define TORCH_LAYOUT_HANDLE(name)                                                                            \
  struct name {                                                                                              \
    const void *ptr;                                                                                         \
  }
TORCH_LAYOUT_HANDLE(MlirAffineExpr);
TORCH_LAYOUT_HANDLE(MlirAffineMap);
TORCH_LAYOUT_HANDLE(MlirAttribute);
TORCH_LAYOUT_HANDLE(MlirBlock);
TORCH_LAYOUT_HANDLE(MlirContext);
TORCH_LAYOUT_HANDLE(MlirDialectHandle);
TORCH_LAYOUT_HANDLE(MlirExternalPass);
TORCH_LAYOUT_HANDLE(MlirFrozenRewritePatternSet);
TORCH_LAYOUT_HANDLE(MlirGreedyRewriteDriverConfig);
TORCH_LAYOUT_HANDLE(MlirIdentifier);
TORCH_LAYOUT_HANDLE(MlirLocation);
TORCH_LAYOUT_HANDLE(MlirOpOperand);
TORCH_LAYOUT_HANDLE(MlirOpPassManager);
TORCH_LAYOUT_HANDLE(MlirOperation);
TORCH_LAYOUT_HANDLE(MlirPass);
TORCH_LAYOUT_HANDLE(MlirPassManager);
TORCH_LAYOUT_HANDLE(MlirPatternRewriter);
TORCH_LAYOUT_HANDLE(MlirRegion);
TORCH_LAYOUT_HANDLE(MlirRewritePattern);
TORCH_LAYOUT_HANDLE(MlirRewritePatternSet);
TORCH_LAYOUT_HANDLE(MlirRewriterBase);
TORCH_LAYOUT_HANDLE(MlirType);
TORCH_LAYOUT_HANDLE(MlirTypeID);
TORCH_LAYOUT_HANDLE(MlirValue);
#undef TORCH_LAYOUT_HANDLE

struct MlirStringRef {
  const char *data;
  size_t length;
};

struct MlirLogicalResult {
  int8_t value;
};

struct MlirNamedAttribute {
  MlirIdentifier name;
  MlirAttribute attribute;
};

struct MlirOperationState {
  MlirStringRef name;
  MlirLocation location;
  intptr_t nResults;
  MlirType *results;
  intptr_t nOperands;
  MlirValue *operands;
  intptr_t nRegions;
  MlirRegion *regions;
  intptr_t nSuccessors;
  MlirBlock *successors;
  intptr_t nAttributes;
  MlirNamedAttribute *attributes;
  bool enableResultTypeInference;
};

struct MlirExternalPassCallbacks {
  void (*construct)(void *);
  void (*destruct)(void *);
  MlirLogicalResult (*initialize)(MlirContext, void *);
  void *(*clone)(void *);
  void (*run)(MlirOperation, MlirExternalPass, void *);
};

struct MlirRewritePatternCallbacks {
  void (*construct)(void *);
  void (*destruct)(void *);
  MlirLogicalResult (*matchAndRewrite)(MlirRewritePattern, MlirOperation, MlirPatternRewriter, void *);
};

using MlirStringCallback = void (*)(MlirStringRef, void *);
// NOLINTEND
