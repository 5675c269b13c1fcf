// No tensor is left above the target's highest rank, and a second run changes nothing.
// RUN: torch-mlir-opt --torch-legalize-for-target="target=tosa max-rank=4" %s > %t
// RUN: FileCheck %s --implicit-check-not='vtensor<[{{[0-9]+,[0-9]+,[0-9]+,[0-9]+,}}' --implicit-check-not=aten.permute < %t
// RUN: torch-mlir-opt --torch-legalize-for-target="target=tosa max-rank=4" %t | diff - %t

// CHECK-LABEL: func.func @windows_merge(
// CHECK: torch.aten.permute {{.*}} : !torch.vtensor<[6,4,5,42],f32>, {{.*}} -> !torch.vtensor<[6,5,4,42],f32>
func.func @windows_merge(%x: !torch.vtensor<[5040],f32>) -> !torch.vtensor<[5040],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %int5 = torch.constant.int 5
  %int6 = torch.constant.int 6
  %int7 = torch.constant.int 7
  %int5040 = torch.constant.int 5040
  %split = torch.prim.ListConstruct %int2, %int3, %int4, %int5, %int6, %int7 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int0, %int1, %int3, %int2, %int4, %int5 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %flat = torch.prim.ListConstruct %int5040 : (!torch.int) -> !torch.list<int>
  %parts = torch.aten.view %x, %split : !torch.vtensor<[5040],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4,5,6,7],f32>
  %moved = torch.aten.permute %parts, %dims : !torch.vtensor<[2,3,4,5,6,7],f32>, !torch.list<int> -> !torch.vtensor<[2,3,5,4,6,7],f32>
  %y = torch.aten.view %moved, %flat : !torch.vtensor<[2,3,5,4,6,7],f32>, !torch.list<int> -> !torch.vtensor<[5040],f32>
  return %y : !torch.vtensor<[5040],f32>
}

// CHECK-LABEL: func.func @patches_split(
// CHECK-COUNT-2: torch.aten.permute
func.func @patches_split(%x: !torch.vtensor<[240],f32>) -> !torch.vtensor<[240],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %int5 = torch.constant.int 5
  %int240 = torch.constant.int 240
  %split = torch.prim.ListConstruct %int3, %int4, %int2, %int5, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int0, %int2, %int4, %int1, %int3 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %flat = torch.prim.ListConstruct %int240 : (!torch.int) -> !torch.list<int>
  %parts = torch.aten.view %x, %split : !torch.vtensor<[240],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2,5,2],f32>
  %moved = torch.aten.permute %parts, %dims : !torch.vtensor<[3,4,2,5,2],f32>, !torch.list<int> -> !torch.vtensor<[3,2,2,4,5],f32>
  %y = torch.aten.view %moved, %flat : !torch.vtensor<[3,2,2,4,5],f32>, !torch.list<int> -> !torch.vtensor<[240],f32>
  return %y : !torch.vtensor<[240],f32>
}

// CHECK-LABEL: func.func @low_rank_stays(
// CHECK: torch.aten.permute {{.*}} -> !torch.vtensor<[2,4,5,3],f32>
func.func @low_rank_stays(%x: !torch.vtensor<[120],f32>) -> !torch.vtensor<[120],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %int5 = torch.constant.int 5
  %int120 = torch.constant.int 120
  %split = torch.prim.ListConstruct %int2, %int3, %int4, %int5 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %dims = torch.prim.ListConstruct %int0, %int2, %int3, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %flat = torch.prim.ListConstruct %int120 : (!torch.int) -> !torch.list<int>
  %parts = torch.aten.view %x, %split : !torch.vtensor<[120],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4,5],f32>
  %moved = torch.aten.permute %parts, %dims : !torch.vtensor<[2,3,4,5],f32>, !torch.list<int> -> !torch.vtensor<[2,4,5,3],f32>
  %y = torch.aten.view %moved, %flat : !torch.vtensor<[2,4,5,3],f32>, !torch.list<int> -> !torch.vtensor<[120],f32>
  return %y : !torch.vtensor<[120],f32>
}
