// RUN: torch-mlir-opt --decompose-complex-ops %s | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: torch-mlir-opt --pass-pipeline='builtin.module(decompose-complex-ops)' %s | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: torch-mlir-opt --decompose-complex-ops=legal-ops=aten.square %s | FileCheck %s --check-prefixes=CHECK,LEGAL

// Our decomposition runs first: it gives split_dim the groups, where the stock one gives it 6 / 2.
// CHECK-LABEL: func.func @shuffle_and_square(
// CHECK-DAG:     %[[ONE:.*]] = torch.constant.int 1
// CHECK-DAG:     %[[GROUPS:.*]] = torch.constant.int 2
// CHECK:         torch.prims.split_dim %{{.*}}, %[[ONE]], %[[GROUPS]] :
// ALL:           torch.aten.mul.Tensor
// LEGAL:         torch.aten.square
func.func @shuffle_and_square(%x: !torch.vtensor<[1,6,4],f32>) -> !torch.vtensor<[1,6,4],f32> {
  %groups = torch.constant.int 2
  %0 = torch.aten.channel_shuffle %x, %groups : !torch.vtensor<[1,6,4],f32>, !torch.int -> !torch.vtensor<[1,6,4],f32>
  %1 = torch.aten.square %0 : !torch.vtensor<[1,6,4],f32> -> !torch.vtensor<[1,6,4],f32>
  return %1 : !torch.vtensor<[1,6,4],f32>
}
