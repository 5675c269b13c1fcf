// The pass rewrites a layer between permutes, and leaves it to the planner to cancel those.
// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml %S/../Inputs/three-jobs.mlir | FileCheck %s --implicit-check-not=aten.convolution
// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml --torch-plan-layouts %S/../Inputs/three-jobs.mlir | FileCheck %s --check-prefix=PLANNED
// RUN: torch-mlir-opt --torch-choose-spellings=target=tosa %S/../Inputs/three-jobs.mlir | FileCheck %s --check-prefix=TOSA

// CHECK: func.func @main(
// CHECK: torch.aten.permute %arg0
// CHECK: torch.aten.permute {{.*}} -> !torch.vtensor<[1,16,16,64],f32>
// CHECK: torch.aten.mm
// CHECK-COUNT-2: torch.aten.t %

// PLANNED-NOT: torch.aten.permute %arg0
// PLANNED: torch.aten.mm

// TOSA: torch.aten.convolution
// TOSA: torch.aten.roll
