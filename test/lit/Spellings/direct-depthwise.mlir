// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// CHECK-LABEL: func.func @depthwise(
// CHECK: linalg.depthwise_conv_2d_nhwc_hwc {{.*}} -> tensor<1x32x32x64xf32>
func.func @depthwise(%x: !torch.vtensor<[1,64,32,32],f32>) -> !torch.vtensor<[1,64,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int64 = torch.constant.int 64
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x1x5x5xf32>) : !torch.vtensor<[64,1,5,5],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int64 : !torch.vtensor<[1,64,32,32],f32>, !torch.vtensor<[64,1,5,5],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,32,32],f32>
  return %y : !torch.vtensor<[1,64,32,32],f32>
}

// CHECK-LABEL: func.func @two_outputs_a_channel(
// CHECK-NOT: linalg.depthwise_conv_2d_nhwc_hwc
func.func @two_outputs_a_channel(%x: !torch.vtensor<[1,64,32,32],f32>) -> !torch.vtensor<[1,128,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int64 = torch.constant.int 64
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<128x1x5x5xf32>) : !torch.vtensor<[128,1,5,5],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int64 : !torch.vtensor<[1,64,32,32],f32>, !torch.vtensor<[128,1,5,5],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,128,32,32],f32>
  return %y : !torch.vtensor<[1,128,32,32],f32>
}
