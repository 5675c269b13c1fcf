// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// The layer computes 32 channels, of which 31 are wanted. The relu takes all 32.
// CHECK-LABEL: func.func @padded_channels(
// CHECK: linalg.conv_2d_nhwc_hwcf
// CHECK: linalg.generic {{.*}} ins({{.*}} : tensor<1x64x64x32xf32>)
// CHECK: arith.cmpf
// CHECK: tensor.extract_slice {{.*}} to tensor<1x64x64x31xf32>
func.func @padded_channels(%x: !torch.vtensor<[1,16,66,66],f32>) -> !torch.vtensor<[1,31,64,64],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<31x16x3x3xf32>) : !torch.vtensor<[31,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,66,66],f32>, !torch.vtensor<[31,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,31,64,64],f32>
  %z = torch.aten.relu %y : !torch.vtensor<[1,31,64,64],f32> -> !torch.vtensor<[1,31,64,64],f32>
  return %z : !torch.vtensor<[1,31,64,64],f32>
}
