// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// The strips are a dynamic batch, and each has a static width.
// CHECK-LABEL: func.func @dynamic_width(
// CHECK: linalg.depthwise_conv_2d_nhwc_hwc {{.*}} -> tensor<?x1x{{[0-9]+}}x256xf32>
func.func @dynamic_width(%x: !torch.vtensor<[1,256,?],f32>) -> !torch.vtensor<[1,256,?],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int32 = torch.constant.int 32
  %int256 = torch.constant.int 256
  %stride = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int32 : (!torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<256x1x65xf32>) : !torch.vtensor<[256,1,65],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int256 : !torch.vtensor<[1,256,?],f32>, !torch.vtensor<[256,1,65],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,256,?],f32>
  return %y : !torch.vtensor<[1,256,?],f32>
}
