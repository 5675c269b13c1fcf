// RUN: echo 'prices = { convolution = 1 }' > %t.toml
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings=target=%t.toml %s | FileCheck %s --check-prefix=DEAR --implicit-check-not=torch.aten.convolution
// RUN: torch-mlir-opt --torch-choose-spellings=absorb=all %s | FileCheck %s --check-prefix=BYTES --implicit-check-not=torch.aten.mm

// CHECK-LABEL: func.func @slow_as_written(
// CHECK-NOT: torch.aten.convolution
// CHECK: torch.aten.mm
// BYTES-COUNT-2: torch.aten.convolution
// DEAR-COUNT-2: torch.aten.mm
func.func @slow_as_written(%x: !torch.vtensor<[1,16,33,33],f32>) -> !torch.vtensor<[1,64,16,16],f32> {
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

// Its windows would take longer to copy than the matmul saves.
// CHECK-LABEL: func.func @narrow(
// CHECK: torch.aten.convolution
func.func @narrow(%x: !torch.vtensor<[1,16,34,34],f32>) -> !torch.vtensor<[1,16,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<16x16x3x3xf32>) : !torch.vtensor<[16,16,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,16,34,34],f32>, !torch.vtensor<[16,16,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,16,32,32],f32>
  return %y : !torch.vtensor<[1,16,32,32],f32>
}
