// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml %s | FileCheck %s

// Each of the 256 pixels gives 4 phases of 32 channels.
// CHECK-LABEL: func.func @doubling(
// CHECK-NOT: torch.aten.convolution
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[{{256,128|128,256}}],f32>
func.func @doubling(%x: !torch.vtensor<[1,64,16,16],f32>) -> !torch.vtensor<[1,32,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x32x2x2xf32>) : !torch.vtensor<[64,32,2,2],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,64,16,16],f32>, !torch.vtensor<[64,32,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,32,32],f32>
  return %y : !torch.vtensor<[1,32,32,32],f32>
}

// CHECK-LABEL: func.func @kernel_below_stride(
// CHECK: torch.aten.convolution
func.func @kernel_below_stride(%x: !torch.vtensor<[1,64,16,16],f32>) -> !torch.vtensor<[1,32,47,47],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool true
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int3 = torch.constant.int 3
  %stride = torch.prim.ListConstruct %int3, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x32x2x2xf32>) : !torch.vtensor<[64,32,2,2],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,64,16,16],f32>, !torch.vtensor<[64,32,2,2],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,47,47],f32>
  return %y : !torch.vtensor<[1,32,47,47],f32>
}
