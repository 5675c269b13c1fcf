// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml %s | FileCheck %s

// CHECK-LABEL: func.func @overlapping(
// CHECK: torch.aten.cat {{.*}} -> !torch.vtensor<[1,16,16,144],f32>
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[256,64],f32>
func.func @overlapping(%x: !torch.vtensor<[1,16,33,33],f32>) -> !torch.vtensor<[1,64,16,16],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x16x3x3xf32>) : !torch.vtensor<[64,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,33,33],f32>, !torch.vtensor<[64,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,16,16],f32>
  return %y : !torch.vtensor<[1,64,16,16],f32>
}

// Windows that tile the image need no cat.
// CHECK-LABEL: func.func @patches(
// CHECK-NOT: torch.aten.cat
// CHECK: torch.aten.mm
func.func @patches(%x: !torch.vtensor<[1,16,64,64],f32>) -> !torch.vtensor<[1,64,16,16],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int4 = torch.constant.int 4
  %stride = torch.prim.ListConstruct %int4, %int4 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x16x4x4xf32>) : !torch.vtensor<[64,16,4,4],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,64,64],f32>, !torch.vtensor<[64,16,4,4],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,16,16],f32>
  return %y : !torch.vtensor<[1,64,16,16],f32>
}

// CHECK-LABEL: func.func @dynamic_batch(
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[?,64],f32>
func.func @dynamic_batch(%x: !torch.vtensor<[?,16,33,33],f32>) -> !torch.vtensor<[?,64,16,16],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x16x3x3xf32>) : !torch.vtensor<[64,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[?,16,33,33],f32>, !torch.vtensor<[64,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[?,64,16,16],f32>
  return %y : !torch.vtensor<[?,64,16,16],f32>
}

// With so few outputs, its windows cost more to copy than the matmul saves.
// CHECK-LABEL: func.func @narrow(
// CHECK: torch.aten.convolution
func.func @narrow(%x: !torch.vtensor<[1,16,34,34],f32>) -> !torch.vtensor<[1,4,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<4x16x3x3xf32>) : !torch.vtensor<[4,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,34,34],f32>, !torch.vtensor<[4,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,4,32,32],f32>
  return %y : !torch.vtensor<[1,4,32,32],f32>
}
