// Each way to name a pass gives the same result, from a file, standard input or bytecode.
// RUN: torch-mlir-opt --torch-fold-permutes %s | FileCheck %s
// RUN: torch-mlir-opt -torch-fold-permutes='target=linalg absorb=none' < %s | FileCheck %s
// RUN: torch-mlir-opt --pass-pipeline='builtin.module(func.func(cse, torch-fold-permutes{absorb=all}))' %s | FileCheck %s
// RUN: torch-mlir-opt %s --emit-bytecode | torch-mlir-opt --torch-fold-permutes --emit-bytecode | torch-mlir-opt | FileCheck %s

// CHECK-LABEL: func.func @there_and_back(
// CHECK-SAME:      %[[X:.*]]: !torch.vtensor<[2,3],f32>)
// CHECK-NOT:     torch.aten.t
// CHECK:         return %[[X]]
func.func @there_and_back(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %0 = torch.aten.t %x : !torch.vtensor<[2,3],f32> -> !torch.vtensor<[3,2],f32>
  %1 = torch.aten.t %0 : !torch.vtensor<[3,2],f32> -> !torch.vtensor<[2,3],f32>
  return %1 : !torch.vtensor<[2,3],f32>
}
