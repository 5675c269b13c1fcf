// A convolution before a pixel shuffle is a transposed convolution.
// RUN: torch-mlir-opt --torch-plan-layouts='target=tosa channels-last-io' %s | FileCheck %s
// RUN: torch-mlir-opt --torch-plan-layouts='target=tosa channels-last-io absorb=none' %s | FileCheck %s --check-prefix=OFF
// RUN: torch-mlir-opt --torch-plan-layouts=channels-last-io %s | FileCheck %s --check-prefix=OFF
// OFF-NOT: torch.aten.convolution

// CHECK-LABEL: func.func @through_a_relu(
// CHECK: torch.aten.convolution {{.*}} !torch.vtensor<[3,5,4,4],f32>, {{.*}} -> !torch.vtensor<[1,5,6,10],f32>
func.func @through_a_relu(%x: !torch.vtensor<[1,3,4,6],f32>) -> !torch.vtensor<[1,5,6,10],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<20x3x2x2xf32>) : !torch.vtensor<[20,3,2,2],f32>
  %none = torch.constant.none
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %x, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,3,4,6],f32>, !torch.vtensor<[20,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,20,3,5],f32>
  %active = torch.aten.relu %convolved : !torch.vtensor<[1,20,3,5],f32> -> !torch.vtensor<[1,20,3,5],f32>
  %int2 = torch.constant.int 2
  %wide = torch.aten.pixel_shuffle %active, %int2 : !torch.vtensor<[1,20,3,5],f32>, !torch.int -> !torch.vtensor<[1,5,6,10],f32>
  return %wide : !torch.vtensor<[1,5,6,10],f32>
}

// CHECK-LABEL: func.func @strided_stays(
// CHECK: torch.aten.conv2d
func.func @strided_stays(%x: !torch.vtensor<[1,3,4,6],f32>) -> !torch.vtensor<[1,5,4,6],f32> {
  %weight = torch.vtensor.literal(dense<1.0> : tensor<20x3x2x2xf32>) : !torch.vtensor<[20,3,2,2],f32>
  %none = torch.constant.none
  %int2 = torch.constant.int 2
  %list_2_2 = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %int1 = torch.constant.int 1
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %x, %weight, %none, %list_2_2, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,3,4,6],f32>, !torch.vtensor<[20,3,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,20,2,3],f32>
  %active = torch.aten.relu %convolved : !torch.vtensor<[1,20,2,3],f32> -> !torch.vtensor<[1,20,2,3],f32>
  %wide = torch.aten.pixel_shuffle %active, %int2 : !torch.vtensor<[1,20,2,3],f32>, !torch.int -> !torch.vtensor<[1,5,4,6],f32>
  return %wide : !torch.vtensor<[1,5,4,6],f32>
}
