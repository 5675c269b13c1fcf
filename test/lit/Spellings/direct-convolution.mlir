// Only where the lowering is on the same command line, since no other tool knows the op that stands for it.
// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s --check-prefix=ALONE --implicit-check-not=torch.operator

// CHECK-LABEL: func.func @narrow(
// CHECK: linalg.conv_2d_nhwc_hwcf {{.*}} -> tensor<1x64x64x32xf32>
// ALONE-LABEL: func.func @narrow(
func.func @narrow(%x: !torch.vtensor<[1,16,66,66],f32>) -> !torch.vtensor<[1,32,64,64],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<32x16x3x3xf32>) : !torch.vtensor<[32,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,66,66],f32>, !torch.vtensor<[32,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,64,64],f32>
  return %y : !torch.vtensor<[1,32,64,64],f32>
}

// CHECK-LABEL: func.func @long_stride(
// CHECK-NOT: linalg.conv_2d_nhwc_hwcf
func.func @long_stride(%x: !torch.vtensor<[1,16,99,99],f32>) -> !torch.vtensor<[1,32,33,33],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int3 = torch.constant.int 3
  %stride = torch.prim.ListConstruct %int3, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<32x16x3x3xf32>) : !torch.vtensor<[32,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,99,99],f32>, !torch.vtensor<[32,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,33,33],f32>
  return %y : !torch.vtensor<[1,32,33,33],f32>
}
