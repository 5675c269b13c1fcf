// After a convolution that has become a matmul, the mean of a product divides first.
// RUN: torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml %s | FileCheck %s --check-prefix=FIRST
// RUN: torch-mlir-opt --torch-choose-spellings=absorb=all %s | FileCheck %s --check-prefix=LAST
// RUN: sed 's/constant.int 64/constant.int 0/' %s | torch-mlir-opt --torch-choose-spellings=target=%S/../Inputs/all-matmuls.toml | FileCheck %s --check-prefix=LAST

// FIRST: torch.aten.div.Scalar
// FIRST: torch.aten.sum
// LAST: torch.aten.sum
// LAST: torch.aten.div.Scalar
!image = !torch.vtensor<[1,256,8,8],f32>
!weight = !torch.vtensor<[256,256,1,1],f32>
!pooled = !torch.vtensor<[1,256],f32>
func.func @head(%x: !image, %w: !weight) -> !pooled {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int64 = torch.constant.int 64
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %space = torch.prim.ListConstruct %int2, %int3 : (!torch.int, !torch.int) -> !torch.list<int>
  %0 = torch.aten.conv2d %x, %w, %none, %ones, %zeros, %ones, %int1 : !image, !weight, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !image
  %1 = torch.aten.sigmoid %0 : !image -> !image
  %2 = torch.aten.mul.Tensor %0, %1 : !image, !image -> !image
  %3 = torch.aten.sum.dim_IntList %2, %space, %false, %none : !image, !torch.list<int>, !torch.bool, !torch.none -> !pooled
  %4 = torch.aten.div.Scalar %3, %int64 : !pooled, !torch.int -> !pooled
  return %4 : !pooled
}
