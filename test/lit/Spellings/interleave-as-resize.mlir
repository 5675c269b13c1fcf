// RUN: echo 'max_resize = 8' > %t.toml
// RUN: torch-mlir-opt --torch-choose-spellings=target=%t.toml %s | FileCheck %s
// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s --check-prefix=NO-RESIZE

// NO-RESIZE-NOT: torch.aten.upsample

// CHECK-LABEL: func.func @stretch(
// CHECK-NOT: torch.aten.repeat_interleave
// CHECK: torch.aten.upsample_nearest2d.vec {{.*}} -> !torch.vtensor<[1,2,3,20],f32>
// CHECK: torch.aten.conv2d
func.func @stretch(%x: !torch.vtensor<[1,2,3,5],f32>, %weight: !torch.vtensor<[2,2,1,1],f32>) -> !torch.vtensor<[1,2,3,20],f32> {
  %none = torch.constant.none
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %zeros = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %ones = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %long = torch.aten.repeat_interleave.self_int %x, %int4, %int3, %none : !torch.vtensor<[1,2,3,5],f32>, !torch.int, !torch.int, !torch.none -> !torch.vtensor<[1,2,3,20],f32>
  %y = torch.aten.conv2d %long, %weight, %none, %ones, %zeros, %ones, %int1 : !torch.vtensor<[1,2,3,20],f32>, !torch.vtensor<[2,2,1,1],f32>, !torch.none, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.int -> !torch.vtensor<[1,2,3,20],f32>
  return %y : !torch.vtensor<[1,2,3,20],f32>
}

// A resize would make an image of it, with its dim 1 last.
// CHECK-LABEL: func.func @no_image(
// CHECK: torch.aten.repeat_interleave
func.func @no_image(%x: !torch.vtensor<[1,2,3,5],f32>) -> !torch.vtensor<[1,2,3,20],f32> {
  %none = torch.constant.none
  %int3 = torch.constant.int 3
  %int4 = torch.constant.int 4
  %long = torch.aten.repeat_interleave.self_int %x, %int4, %int3, %none : !torch.vtensor<[1,2,3,5],f32>, !torch.int, !torch.int, !torch.none -> !torch.vtensor<[1,2,3,20],f32>
  return %long : !torch.vtensor<[1,2,3,20],f32>
}
