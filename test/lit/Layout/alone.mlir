// The pass removes permutes, and neither legalises nor speeds anything up.
// RUN: torch-mlir-opt --torch-plan-layouts %S/../Inputs/three-jobs.mlir | FileCheck %s --implicit-check-not="aten.t %"
// RUN: torch-mlir-opt --pass-pipeline='builtin.module(func.func(torch-plan-layouts{target=tosa}))' %S/../Inputs/three-jobs.mlir | FileCheck %s --implicit-check-not="aten.t %"

// CHECK: torch.aten.convolution
// CHECK-LABEL: func.func @roll(
// CHECK-NOT: torch.aten.permute
// CHECK: torch.aten.roll %arg0
// CHECK-NEXT: return
