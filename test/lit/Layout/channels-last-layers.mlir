// RUN: torch-mlir-opt --torch-plan-layouts --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s --implicit-check-not=torch_layout --implicit-check-not=linalg.transpose
// RUN: torch-mlir-opt --torch-plan-layouts=absorb=all --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s --check-prefix=FIRST --implicit-check-not=linalg.transpose
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --check-prefix=TORCH --implicit-check-not=torch.aten.permute

// CHECK-LABEL: func.func @two_layers(
// CHECK: linalg.transpose ins(%arg0
// CHECK: linalg.conv_2d_nhwc_hwcf {{.*}} tensor<1x129x129x4xf32>, tensor<2x2x4x6xf32>
// CHECK: linalg.generic {{.*}} tensor<1x128x128x6xf32>
// CHECK: linalg.pooling_nhwc_max
// CHECK: linalg.transpose {{.*}} tensor<1x64x64x6xf32>
// FIRST: linalg.conv_2d_nchw_fchw
// FIRST: linalg.pooling_nchw_max
// TORCH: torch.aten.convolution
func.func @two_layers(%x: !torch.vtensor<[1,4,129,129],f32>) -> !torch.vtensor<[1,6,64,64],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %twos = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<6x4x2x2xf32>) : !torch.vtensor<[6,4,2,2],f32>
  %y = torch.aten.convolution %x, %w, %none, %ones, %zeros, %ones, %false, %zeros, %int1 : !torch.vtensor<[1,4,129,129],f32>, !torch.vtensor<[6,4,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,6,128,128],f32>
  %relu = torch.aten.relu %y : !torch.vtensor<[1,6,128,128],f32> -> !torch.vtensor<[1,6,128,128],f32>
  %z = torch.aten.max_pool2d %relu, %twos, %twos, %zeros, %ones, %false : !torch.vtensor<[1,6,128,128],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,6,64,64],f32>
  return %z : !torch.vtensor<[1,6,64,64],f32>
}

// CHECK-LABEL: func.func @too_small_to_gain(
// CHECK: linalg.conv_2d_nchw_fchw
// CHECK: linalg.pooling_nchw_max
func.func @too_small_to_gain(%x: !torch.vtensor<[1,4,9,9],f32>) -> !torch.vtensor<[1,6,4,4],f32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %twos = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<6x4x2x2xf32>) : !torch.vtensor<[6,4,2,2],f32>
  %y = torch.aten.convolution %x, %w, %none, %ones, %zeros, %ones, %false, %zeros, %int1 : !torch.vtensor<[1,4,9,9],f32>, !torch.vtensor<[6,4,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,6,8,8],f32>
  %relu = torch.aten.relu %y : !torch.vtensor<[1,6,8,8],f32> -> !torch.vtensor<[1,6,8,8],f32>
  %z = torch.aten.max_pool2d %relu, %twos, %twos, %zeros, %ones, %false : !torch.vtensor<[1,6,8,8],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool -> !torch.vtensor<[1,6,4,4],f32>
  return %z : !torch.vtensor<[1,6,4,4],f32>
}

// CHECK-LABEL: func.func @no_layer(
// CHECK: linalg.generic {{.*}} tensor<1x6x8x8xf32>
func.func @no_layer(%x: !torch.vtensor<[1,6,8,8],f32>) -> !torch.vtensor<[1,6,8,8],f32> {
  %relu = torch.aten.relu %x : !torch.vtensor<[1,6,8,8],f32> -> !torch.vtensor<[1,6,8,8],f32>
  return %relu : !torch.vtensor<[1,6,8,8],f32>
}
