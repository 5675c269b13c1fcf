// The pass rewrites what the target lacks, and neither plans nor speeds anything up.
// RUN: torch-mlir-opt --torch-legalize-for-target=target=tosa %S/../Inputs/three-jobs.mlir | FileCheck %s --implicit-check-not=aten.roll
// RUN: torch-mlir-opt --torch-legalize-for-target %S/../Inputs/three-jobs.mlir | FileCheck %s --check-prefix=LINALG
// RUN: not torch-mlir-opt --torch-legalize-for-target=max-rank=3 %S/../Inputs/three-jobs.mlir 2>&1 | FileCheck %s --check-prefix=REFUSED

// CHECK-LABEL: func.func @roll(
// CHECK: torch.aten.t %
// CHECK: torch.aten.cat
// CHECK: torch.aten.t %

// LINALG: torch.aten.convolution
// LINALG: torch.aten.roll

// REFUSED: error: max_rank is 3, but argument 0 of @main has rank 4
