// RUN: echo 'costs = { cat = 50, gather = 50 }' > %t.toml
// RUN: torch-mlir-opt --torch-choose-spellings=target=%t.toml %s | FileCheck %s

// CHECK-LABEL: func.func @three_taps(
// CHECK-NOT: torch.aten.cat
// CHECK-COUNT-3: torch.aten.mm {{.*}} -> !torch.vtensor<[256,64],f32>
// CHECK-NOT: torch.aten.mm
func.func @three_taps(%x: !torch.vtensor<[1,128,258],f32>) -> !torch.vtensor<[1,64,256],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<64x128x3xf32>) : !torch.vtensor<[64,128,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,128,258],f32>, !torch.vtensor<[64,128,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,64,256],f32>
  return %y : !torch.vtensor<[1,64,256],f32>
}

// CHECK-LABEL: func.func @strided(
// CHECK: torch.aten.convolution
func.func @strided(%x: !torch.vtensor<[1,128,513],f32>) -> !torch.vtensor<[1,16,256],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2 : (!torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<16x128x3xf32>) : !torch.vtensor<[16,128,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,128,513],f32>, !torch.vtensor<[16,128,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,16,256],f32>
  return %y : !torch.vtensor<[1,16,256],f32>
}
