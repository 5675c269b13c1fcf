// On request, the rank-4 arguments and results of public functions become NHWC, once.
// RUN: torch-mlir-opt --torch-plan-layouts=channels-last-io --torch-plan-layouts=channels-last-io %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @image(
// CHECK-SAME: %arg0: !torch.vtensor<[1,3,4,2],f32>) -> !torch.vtensor<[1,3,4,2],f32>
// CHECK: torch.aten.cumsum %arg0, %int3,
func.func @image(%x: !torch.vtensor<[1,2,3,4],f32>) -> !torch.vtensor<[1,2,3,4],f32> {
  %int1 = torch.constant.int 1
  %none = torch.constant.none
  %sums = torch.aten.cumsum %x, %int1, %none : !torch.vtensor<[1,2,3,4],f32>, !torch.int, !torch.none -> !torch.vtensor<[1,2,3,4],f32>
  return %sums : !torch.vtensor<[1,2,3,4],f32>
}

// CHECK-LABEL: func.func @other_ranks_stay(
// CHECK-SAME: %arg0: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32>
func.func @other_ranks_stay(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  return %x : !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func private @private_stays(
// CHECK-SAME: %arg0: !torch.vtensor<[1,2,3,4],f32>) -> !torch.vtensor<[1,2,3,4],f32>
func.func private @private_stays(%x: !torch.vtensor<[1,2,3,4],f32>) -> !torch.vtensor<[1,2,3,4],f32> {
  return %x : !torch.vtensor<[1,2,3,4],f32>
}
