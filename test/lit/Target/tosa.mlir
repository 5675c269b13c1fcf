// TOSA's convolutions and pools take channels last. The lowering's own transposes cancel against ours.
// RUN: torch-mlir-opt --torch-fold-permutes=target=tosa --torch-backend-to-tosa-backend-pipeline %s | FileCheck %s --implicit-check-not=tosa.transpose

// CHECK-LABEL: func.func @transposes_only_at_the_ends(
// CHECK: tosa.transpose %arg0 {perms = array<i32: 0, 2, 3, 1>}
// CHECK: tosa.conv2d
// CHECK: tosa.concat {{.*}} {axis = 3 : i32}
// CHECK: %[[POOLED:.*]] = tosa.max_pool2d
// CHECK: tosa.transpose %[[POOLED]] {perms = array<i32: 0, 3, 1, 2>}
func.func @transposes_only_at_the_ends(%x: !torch.vtensor<[1,2,4,6],f32>) -> !torch.vtensor<[1,4,2,3],f32> {
  %weight = torch.vtensor.literal(dense<[[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]]> : tensor<2x2x1x1xf32>) : !torch.vtensor<[2,2,1,1],f32>
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %mixed = torch.aten.convolution %x, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,2,4,6],f32>, !torch.vtensor<[2,2,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,2,4,6],f32>
  %list_mixed_x = torch.prim.ListConstruct %mixed, %x : (!torch.vtensor<[1,2,4,6],f32>, !torch.vtensor<[1,2,4,6],f32>) -> !torch.list<vtensor>
  %joined = torch.aten.cat %list_mixed_x, %int1 : !torch.list<vtensor>, !torch.int -> !torch.vtensor<[1,4,4,6],f32>
  %int2 = torch.constant.int 2
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %pooled = torch.aten.max_pool2d %joined, %list_2_2, %list_2_2, %list_0_0, %list_1_1, %false : !torch.vtensor<[1,4,4,6],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,4,2,3],f32>
  return %pooled : !torch.vtensor<[1,4,2,3],f32>
}

// CHECK-LABEL: func.func @channels_last_needs_none(
// CHECK: tosa.conv2d %arg0
func.func @channels_last_needs_none(%x: !torch.vtensor<[1,4,6,2],f32>) -> !torch.vtensor<[1,4,5,3],f32> {
  %weight = torch.vtensor.literal(dense<[[[[1.0, 2.0]], [[3.0, 4.0]]], [[[5.0, 6.0]], [[7.0, 8.0]]], [[[9.0, 10.0]], [[11.0, 12.0]]]]> : tensor<3x2x1x2xf32>) : !torch.vtensor<[3,2,1,2],f32>
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_0_3_1_2 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %first = torch.aten.permute %x, %list_0_3_1_2 : !torch.vtensor<[1,4,6,2],f32>, !torch.list<int> -> !torch.vtensor<[1,2,4,6],f32>
  %none = torch.constant.none
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %false = torch.constant.bool false
  %result = torch.aten.convolution %first, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %false, %list_0_0, %int1 : !torch.vtensor<[1,2,4,6],f32>, !torch.vtensor<[3,2,1,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,3,4,5],f32>
  %list_0_2_3_1 = torch.prim.ListConstruct %int0, %int2, %int3, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %last = torch.aten.permute %result, %list_0_2_3_1 : !torch.vtensor<[1,3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[1,4,5,3],f32>
  return %last : !torch.vtensor<[1,4,5,3],f32>
}
