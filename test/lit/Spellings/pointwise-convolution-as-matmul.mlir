// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s

// A lone layer would not pay for its permutes.
// CHECK-LABEL: func.func @lone(
// CHECK-NOT: torch.aten.permute
// CHECK: torch.aten.{{mm|matmul}} {{.*}}32,4096],f32>
func.func @lone(%x: !torch.vtensor<[1,32,64,64],f32>) -> !torch.vtensor<[1,32,64,64],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<32x32x1x1xf32>) : !torch.vtensor<[32,32,1,1],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,32,64,64],f32>, !torch.vtensor<[32,32,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,32,64,64],f32>
  return %y : !torch.vtensor<[1,32,64,64],f32>
}

// CHECK-LABEL: func.func @small(
// CHECK: torch.aten.convolution
func.func @small(%x: !torch.vtensor<[1,8,8,8],f32>) -> !torch.vtensor<[1,8,8,8],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<8x8x1x1xf32>) : !torch.vtensor<[8,8,1,1],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,8,8,8],f32>, !torch.vtensor<[8,8,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,8,8,8],f32>
  return %y : !torch.vtensor<[1,8,8,8],f32>
}
