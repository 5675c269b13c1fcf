// XLA runs convolutions channels-last, so the permutes around a large norm between two of them stay.
// RUN: torch-mlir-opt --torch-plan-layouts=target=stablehlo %s | FileCheck %s
// RUN: torch-mlir-opt --torch-plan-layouts="target=stablehlo absorb=all" %s | not grep aten.permute

// CHECK: torch.aten.conv1d
// CHECK: torch.aten.permute
// CHECK: torch.aten.layer_norm
// CHECK: torch.aten.permute
// CHECK: torch.aten.conv1d
!first = !torch.vtensor<[1,64,1024],f32>
!last = !torch.vtensor<[1,1024,64],f32>
!weight = !torch.vtensor<[64,64,3],f32>
func.func @between(%x: !first, %w: !weight) -> !first {
  %none = torch.constant.none
  %true = torch.constant.bool true
  %eps = torch.constant.float 1.0e-05
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int64 = torch.constant.int 64
  %one = torch.prim.ListConstruct %int1 : (!torch.int) -> !torch.list<int>
  %channels = torch.prim.ListConstruct %int64 : (!torch.int) -> !torch.list<int>
  %0 = torch.aten.conv1d %x, %w, %none, %one, %one, %one, %int1 : !first, !weight, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !first
  %1 = torch.aten.transpose.int %0, %int1, %int2 : !first, !torch.int, !torch.int -> !last
  %2 = torch.aten.layer_norm %1, %channels, %none, %none, %eps, %true : !last, !torch.list<int>, !torch.none, !torch.none, !torch.float, !torch.bool -> !last
  %3 = torch.aten.transpose.int %2, %int1, %int2 : !last, !torch.int, !torch.int -> !first
  %4 = torch.aten.conv1d %3, %w, %none, %one, %one, %one, %int1 : !first, !weight, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !first
  return %4 : !first
}
