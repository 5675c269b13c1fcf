// A blob is read whatever its alignment, and whatever other blob its literal carries.
// RUN: torch-mlir-opt --torch-plan-layouts --split-input-file %s | FileCheck %s

// CHECK-LABEL: func.func @beside_another(
// CHECK-NOT: torch.aten.t
// CHECK: layout_{{.*}}: "0x01000000010305020406"
func.func @beside_another(%x: !torch.vtensor<[2,3],si8>) -> !torch.vtensor<[2,3],si8> {
  %moved = torch.aten.t %x : !torch.vtensor<[2,3],si8> -> !torch.vtensor<[3,2],si8>
  %c = "torch.vtensor.literal"() <{value = dense_resource<weight> : tensor<3x2xsi8>}> {a = dense_resource<another> : tensor<3x2xsi8>} : () -> !torch.vtensor<[3,2],si8>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[3,2],si8>, !torch.vtensor<[3,2],si8> -> !torch.vtensor<[3,2],si8>
  %back = torch.aten.t %result : !torch.vtensor<[3,2],si8> -> !torch.vtensor<[2,3],si8>
  return %back : !torch.vtensor<[2,3],si8>
}
{-# dialect_resources: {builtin: {another: "0x01000000090909090909", weight: "0x01000000010203040506"}} #-}

// -----

// CHECK-LABEL: func.func @aligned_to_a_page(
// CHECK-NOT: torch.aten.t
// CHECK: layout_{{.*}}: "0x01000000010305020406"
func.func @aligned_to_a_page(%x: !torch.vtensor<[2,3],si8>) -> !torch.vtensor<[2,3],si8> {
  %moved = torch.aten.t %x : !torch.vtensor<[2,3],si8> -> !torch.vtensor<[3,2],si8>
  %c = torch.vtensor.literal(dense_resource<paged> : tensor<3x2xsi8>) : !torch.vtensor<[3,2],si8>
  %result = torch.aten.mul.Tensor %moved, %c : !torch.vtensor<[3,2],si8>, !torch.vtensor<[3,2],si8> -> !torch.vtensor<[3,2],si8>
  %back = torch.aten.t %result : !torch.vtensor<[3,2],si8> -> !torch.vtensor<[2,3],si8>
  return %back : !torch.vtensor<[2,3],si8>
}
{-# dialect_resources: {builtin: {paged: "0x00100000010203040506"}} #-}
