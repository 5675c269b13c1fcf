// Keys that a large matmul reads through a permute are sliced from their projection as columns.
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings=absorb=all %s | not grep '64,768'

// CHECK: %[[MATRIX:.*]] = torch.aten.view %arg1, {{.*}} -> !torch.vtensor<[64,768],f32>
// CHECK: torch.aten.slice.Tensor %[[MATRIX]], %int1{{.*}}, %int256, %int512, {{.*}} -> !torch.vtensor<[64,256],f32>
// CHECK: torch.aten.permute
// CHECK: torch.aten.bmm
func.func @keys(%q: !torch.vtensor<[4,80,64],f32>, %qkv: !torch.vtensor<[64,12,64],f32>) -> !torch.vtensor<[4,80,64],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int4 = torch.constant.int 4
  %int8 = torch.constant.int 8
  %k = torch.aten.slice.Tensor %qkv, %int1, %int4, %int8, %int1
    : !torch.vtensor<[64,12,64],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[64,4,64],f32>
  %order = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %t = torch.aten.permute %k, %order : !torch.vtensor<[64,4,64],f32>, !torch.list<int> -> !torch.vtensor<[4,64,64],f32>
  %y = torch.aten.bmm %q, %t : !torch.vtensor<[4,80,64],f32>, !torch.vtensor<[4,64,64],f32> -> !torch.vtensor<[4,80,64],f32>
  return %y : !torch.vtensor<[4,80,64],f32>
}
