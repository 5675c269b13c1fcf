// A weight whose bytes cannot be read is never rewritten: it gets a permute of its own.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=layout_

// CHECK-LABEL: func.func @elided(
// CHECK: %[[WEIGHT:.*]] = torch.vtensor.literal(dense_resource<__elided__>
// CHECK: torch.aten.permute %[[WEIGHT]]
// CHECK: torch.aten.mul.Tensor %arg0
func.func @elided(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %c = torch.vtensor.literal(dense_resource<__elided__> : tensor<3x4x2xf32>) : !torch.vtensor<[3,4,2],f32>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func @missing(
// CHECK: %[[WEIGHT:.*]] = torch.vtensor.literal(dense_resource<nowhere>
// CHECK: torch.aten.permute %[[WEIGHT]]
// CHECK: torch.aten.mul.Tensor %arg0
func.func @missing(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %c = torch.vtensor.literal(dense_resource<nowhere> : tensor<3x4x2xf32>) : !torch.vtensor<[3,4,2],f32>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

// CHECK-LABEL: func.func @too_short(
// CHECK: %[[WEIGHT:.*]] = torch.vtensor.literal(dense_resource<short>
// CHECK: torch.aten.permute %[[WEIGHT]]
// CHECK: torch.aten.mul.Tensor %arg0
func.func @too_short(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %c = torch.vtensor.literal(dense_resource<short> : tensor<3x4x2xf32>) : !torch.vtensor<[3,4,2],f32>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[3,4,2],f32>, !torch.vtensor<[3,4,2],f32> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

{-# dialect_resources: {builtin: {short: "0x0400000001000000"}} #-}
