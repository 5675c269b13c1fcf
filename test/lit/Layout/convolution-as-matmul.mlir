// A convolution whose windows tile its input becomes a matmul, which takes channels last, if that saves permutes.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s

// CHECK-LABEL: func.func @windows_that_tile(
// CHECK-NOT: torch.aten.conv
// CHECK: torch.aten.mm {{.*}} : !torch.vtensor<[64,64],f32>, !torch.vtensor<[64,32],f32>
func.func @windows_that_tile(%x: !torch.vtensor<[1,16,16,16],f32>) -> !torch.vtensor<[1,8,8,32],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<32x16x2x2xf32>) : !torch.vtensor<[32,16,2,2],f32>
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_0_3_1_2 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %first = torch.aten.permute %x, %list_0_3_1_2 : !torch.vtensor<[1,16,16,16],f32>, !torch.list<int> -> !torch.vtensor<[1,16,16,16],f32>
  %none = torch.constant.none
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %result = torch.aten.conv2d %first, %weight, %none, %list_2_2, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,16,16,16],f32>, !torch.vtensor<[32,16,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,8,8],f32>
  %list_0_2_3_1 = torch.prim.ListConstruct %int0, %int2, %int3, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %last = torch.aten.permute %result, %list_0_2_3_1 : !torch.vtensor<[1,32,8,8],f32>, !torch.list<int> -> !torch.vtensor<[1,8,8,32],f32>
  return %last : !torch.vtensor<[1,8,8,32],f32>
}

// CHECK-LABEL: func.func @no_permute_to_save(
// CHECK: torch.aten.conv2d
func.func @no_permute_to_save(%x: !torch.vtensor<[1,16,16,16],f32>) -> !torch.vtensor<[1,32,8,8],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<32x16x2x2xf32>) : !torch.vtensor<[32,16,2,2],f32>
  %none = torch.constant.none
  %int2 = torch.constant.int 2
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %result = torch.aten.conv2d %x, %weight, %none, %list_2_2, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,16,16,16],f32>, !torch.vtensor<[32,16,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,8,8],f32>
  return %result : !torch.vtensor<[1,32,8,8],f32>
}

// CHECK-LABEL: func.func @too_small(
// CHECK: torch.aten.conv2d
func.func @too_small(%x: !torch.vtensor<[1,4,4,3],f32>) -> !torch.vtensor<[1,2,2,5],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<5x3x2x2xf32>) : !torch.vtensor<[5,3,2,2],f32>
  %int0 = torch.constant.int 0
  %int3 = torch.constant.int 3
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %list_0_3_1_2 = torch.prim.ListConstruct %int0, %int3, %int1, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %first = torch.aten.permute %x, %list_0_3_1_2 : !torch.vtensor<[1,4,4,3],f32>, !torch.list<int> -> !torch.vtensor<[1,3,4,4],f32>
  %none = torch.constant.none
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %result = torch.aten.conv2d %first, %weight, %none, %list_2_2, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,3,4,4],f32>, !torch.vtensor<[5,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,5,2,2],f32>
  %list_0_2_3_1 = torch.prim.ListConstruct %int0, %int2, %int3, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %last = torch.aten.permute %result, %list_0_2_3_1 : !torch.vtensor<[1,5,2,2],f32>, !torch.list<int> -> !torch.vtensor<[1,2,2,5],f32>
  return %last : !torch.vtensor<[1,2,2,5],f32>
}
