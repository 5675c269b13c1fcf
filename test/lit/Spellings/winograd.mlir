// RUN: torch-mlir-opt --torch-choose-spellings=fast-math %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s --check-prefix=EXACT --implicit-check-not=torch.aten.bmm

// There is one product for each of the 36 points, with a row for each of the 64 tiles.
// CHECK-LABEL: func.func @three_by_three(
// CHECK: torch.aten.bmm {{.*}} -> !torch.vtensor<[36,64,128],f32>
// EXACT: torch.aten.mm
func.func @three_by_three(%x: !torch.vtensor<[1,128,32,32],f32>) -> !torch.vtensor<[1,128,32,32],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %stride = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<128x128x3x3xf32>) : !torch.vtensor<[128,128,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,128,32,32],f32>, !torch.vtensor<[128,128,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,128,32,32],f32>
  return %y : !torch.vtensor<[1,128,32,32],f32>
}

// CHECK-LABEL: func.func @strided(
// CHECK-NOT: torch.aten.bmm
func.func @strided(%x: !torch.vtensor<[1,128,32,32],f32>) -> !torch.vtensor<[1,128,16,16],f32> {
  %none = torch.constant.none
  %transposed = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %stride = torch.prim.ListConstruct %int2, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %padding = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<128x128x3x3xf32>) : !torch.vtensor<[128,128,3,3],f32>
  %y = torch.aten.convolution %x, %w, %none, %stride, %padding, %ones, %transposed, %zeros, %int1 : !torch.vtensor<[1,128,32,32],f32>, !torch.vtensor<[128,128,3,3],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.list<int>, !torch.int -> !torch.vtensor<[1,128,16,16],f32>
  return %y : !torch.vtensor<[1,128,16,16],f32>
}
