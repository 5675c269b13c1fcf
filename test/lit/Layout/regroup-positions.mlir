// A 1x1 convolution takes its positions in the order in which they lie.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s
// RUN: torch-mlir-opt --torch-plan-layouts=target=tosa %s | FileCheck %s --check-prefix=TOSA
// RUN: torch-mlir-opt --torch-plan-layouts=absorb=none %s | FileCheck %s --check-prefix=OFF
// OFF-NOT: torch.aten.convolution

// CHECK-LABEL: func.func @bins(
// CHECK-NOT: torch.aten.permute
// CHECK: torch.aten.convolution {{.*}} : !torch.vtensor<[4,6,1,10],f32>,
// CHECK-NOT: torch.aten.permute
// TOSA: torch.aten.bmm {{.*}} : !torch.vtensor<[4,1,6],f32>, !torch.vtensor<[4,6,10],f32>
func.func @bins(%x: !torch.vtensor<[1,4,6,10],f32>) -> !torch.vtensor<[1,1,4,10],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %bins = torch.aten.transpose.int %x, %int1, %int2 : !torch.vtensor<[1,4,6,10],f32>, !torch.int, !torch.int -> !torch.vtensor<[1,6,4,10],f32>
  %none = torch.constant.none
  %odds = torch.aten.softmax.int %bins, %int1, %none : !torch.vtensor<[1,6,4,10],f32>, !torch.int, !torch.none -> !torch.vtensor<[1,6,4,10],f32>
  %weight = torch.vtensor.literal(dense<1.0> : tensor<1x6x1x1xf32>) : !torch.vtensor<[1,6,1,1],f32>
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %odds, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,6,4,10],f32>, !torch.vtensor<[1,6,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,4,10],f32>
  return %convolved : !torch.vtensor<[1,1,4,10],f32>
}

// CHECK-LABEL: func.func @larger_kernel_stays(
// CHECK: torch.aten.conv2d
func.func @larger_kernel_stays(%x: !torch.vtensor<[1,4,6,10],f32>) -> !torch.vtensor<[1,1,3,9],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %bins = torch.aten.transpose.int %x, %int1, %int2 : !torch.vtensor<[1,4,6,10],f32>, !torch.int, !torch.int -> !torch.vtensor<[1,6,4,10],f32>
  %none = torch.constant.none
  %odds = torch.aten.softmax.int %bins, %int1, %none : !torch.vtensor<[1,6,4,10],f32>, !torch.int, !torch.none -> !torch.vtensor<[1,6,4,10],f32>
  %weight = torch.vtensor.literal(dense<1.0> : tensor<1x6x2x2xf32>) : !torch.vtensor<[1,6,2,2],f32>
  %list_1_1 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %int0 = torch.constant.int 0
  %list_0_0 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %convolved = torch.aten.conv2d %odds, %weight, %none, %list_1_1, %list_0_0, %list_1_1, %int1 : !torch.vtensor<[1,6,4,10],f32>, !torch.vtensor<[1,6,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,1,3,9],f32>
  return %convolved : !torch.vtensor<[1,1,3,9],f32>
}
