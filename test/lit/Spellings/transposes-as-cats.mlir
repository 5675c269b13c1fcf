// RUN: echo 'max_transpose_rank = 3' > %t.toml
// RUN: torch-mlir-opt --torch-choose-spellings=target=%t.toml %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s --check-prefix=ANY-RANK

// ANY-RANK-NOT: torch.aten.cat

// Two rows of a tile change places with the columns of tiles, and 32 entries stay together.
// CHECK-LABEL: func.func @tiles(
// CHECK-NOT: torch.aten.permute
// CHECK: torch.aten.cat {{.*}} -> !torch.vtensor<[5,20,64],f32>
// CHECK-NOT: torch.aten.permute
// CHECK: return
func.func @tiles(%x: !torch.vtensor<[5,2,20,32,1],f32>) -> !torch.vtensor<[5,20,2,32,1],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %dims = torch.prim.ListConstruct %int0, %int2, %int1, %int3, %int4 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.permute %x, %dims : !torch.vtensor<[5,2,20,32,1],f32>, !torch.list<int> -> !torch.vtensor<[5,20,2,32,1],f32>
  return %y : !torch.vtensor<[5,20,2,32,1],f32>
}

// CHECK-LABEL: func.func @too_many_parts(
// CHECK-NOT: torch.aten.cat
// CHECK: torch.aten.permute
func.func @too_many_parts(%x: !torch.vtensor<[5,17,19,32,1],f32>) -> !torch.vtensor<[5,19,17,32,1],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %dims = torch.prim.ListConstruct %int0, %int2, %int1, %int3, %int4 : (!torch.int, !torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %y = torch.aten.permute %x, %dims : !torch.vtensor<[5,17,19,32,1],f32>, !torch.list<int> -> !torch.vtensor<[5,19,17,32,1],f32>
  return %y : !torch.vtensor<[5,19,17,32,1],f32>
}
