// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml %s | FileCheck %s

// CHECK-LABEL: func.func @nine_taps(
// CHECK-COUNT-9: torch.aten.mul.Tensor {{.*}} -> !torch.vtensor<[1,32,32,64],f32>
// CHECK-NOT: torch.aten.convolution
func.func @nine_taps(%x: !torch.vtensor<[1,64,32,32],f32>) -> !torch.vtensor<[1,64,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int64 = torch.constant.int 64
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x1x3x3xf32>) : !torch.vtensor<[64,1,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int64 : !torch.vtensor<[1,64,32,32],f32>, !torch.vtensor<[64,1,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,32,32],f32>
  return %y : !torch.vtensor<[1,64,32,32],f32>
}

// CHECK-LABEL: func.func @too_many_taps(
// CHECK: torch.aten.convolution
func.func @too_many_taps(%x: !torch.vtensor<[1,64,32,32],f32>) -> !torch.vtensor<[1,64,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %int64 = torch.constant.int 64
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int4, %int4 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x1x9x9xf32>) : !torch.vtensor<[64,1,9,9],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int64 : !torch.vtensor<[1,64,32,32],f32>, !torch.vtensor<[64,1,9,9],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,32,32],f32>
  return %y : !torch.vtensor<[1,64,32,32],f32>
}
