// A convolution's matmul is computed in two parts if what follows it stores two tensors.
// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml %s | FileCheck %s

// CHECK-LABEL: func.func @fork(
// CHECK-COUNT-2: torch.aten.mm {{.*}} -> !torch.vtensor<[128,128],f32>
// CHECK: torch.aten.cat
func.func @fork(%x: !torch.vtensor<[1,64,16,16],f32>) -> (!torch.vtensor<[1,128,16,16],f32>, !torch.vtensor<[1,128,16,16],f32>) {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %none = torch.constant.none
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<128x64x1x1xf32>) : !torch.vtensor<[128,64,1,1],f32>
  %y = torch.aten.conv2d %x, %w, %none, %ones, %zeros, %ones, %int1
    : !torch.vtensor<[1,64,16,16],f32>, !torch.vtensor<[128,64,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,128,16,16],f32>
  %r = torch.aten.relu %y : !torch.vtensor<[1,128,16,16],f32> -> !torch.vtensor<[1,128,16,16],f32>
  %s = torch.aten.sigmoid %r : !torch.vtensor<[1,128,16,16],f32> -> !torch.vtensor<[1,128,16,16],f32>
  return %r, %s : !torch.vtensor<[1,128,16,16],f32>, !torch.vtensor<[1,128,16,16],f32>
}

// CHECK-LABEL: func.func @branches_that_join(
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[256,128],f32>
// CHECK-NOT: torch.aten.cat
func.func @branches_that_join(%x: !torch.vtensor<[1,64,16,16],f32>) -> !torch.vtensor<[1,128,16,16],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %none = torch.constant.none
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %w = torch.vtensor.literal(dense<0.5> : tensor<128x64x1x1xf32>) : !torch.vtensor<[128,64,1,1],f32>
  %y = torch.aten.conv2d %x, %w, %none, %ones, %zeros, %ones, %int1
    : !torch.vtensor<[1,64,16,16],f32>, !torch.vtensor<[128,64,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,128,16,16],f32>
  %s = torch.aten.sigmoid %y : !torch.vtensor<[1,128,16,16],f32> -> !torch.vtensor<[1,128,16,16],f32>
  %z = torch.aten.mul.Tensor %y, %s : !torch.vtensor<[1,128,16,16],f32>, !torch.vtensor<[1,128,16,16],f32> -> !torch.vtensor<[1,128,16,16],f32>
  return %z : !torch.vtensor<[1,128,16,16],f32>
}
