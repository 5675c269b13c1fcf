// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s

// CHECK-LABEL: func.func @keys(
// CHECK: %[[SCALED:.*]] = torch.aten.mul.Scalar %arg0, {{.*}} -> !torch.vtensor<[1,16],f32>
// CHECK: torch.aten.mm %[[SCALED]], %arg1
func.func @keys(%q: !torch.vtensor<[1,16],f32>, %k: !torch.vtensor<[16,?],f32>) -> !torch.vtensor<[1,?],f32> {
  %factor = torch.constant.float 0.25
  %scaled = torch.aten.mul.Scalar %k, %factor : !torch.vtensor<[16,?],f32>, !torch.float -> !torch.vtensor<[16,?],f32>
  %y = torch.aten.mm %q, %scaled : !torch.vtensor<[1,16],f32>, !torch.vtensor<[16,?],f32> -> !torch.vtensor<[1,?],f32>
  return %y : !torch.vtensor<[1,?],f32>
}

// CHECK-LABEL: func.func @might_overflow(
// CHECK: torch.aten.mul.Scalar %arg1
func.func @might_overflow(%q: !torch.vtensor<[1,16],f32>, %k: !torch.vtensor<[16,99],f32>) -> !torch.vtensor<[1,99],f32> {
  %factor = torch.constant.float 4.0
  %scaled = torch.aten.mul.Scalar %k, %factor : !torch.vtensor<[16,99],f32>, !torch.float -> !torch.vtensor<[16,99],f32>
  %y = torch.aten.mm %q, %scaled : !torch.vtensor<[1,16],f32>, !torch.vtensor<[16,99],f32> -> !torch.vtensor<[1,99],f32>
  return %y : !torch.vtensor<[1,99],f32>
}

// CHECK-LABEL: func.func @of_one_size(
// CHECK: torch.aten.mul.Scalar %arg1
func.func @of_one_size(%q: !torch.vtensor<[?,16],f32>, %k: !torch.vtensor<[16,?],f32>) -> !torch.vtensor<[?,?],f32> {
  %factor = torch.constant.float 0.25
  %scaled = torch.aten.mul.Scalar %k, %factor : !torch.vtensor<[16,?],f32>, !torch.float -> !torch.vtensor<[16,?],f32>
  %y = torch.aten.mm %q, %scaled : !torch.vtensor<[?,16],f32>, !torch.vtensor<[16,?],f32> -> !torch.vtensor<[?,?],f32>
  return %y : !torch.vtensor<[?,?],f32>
}
