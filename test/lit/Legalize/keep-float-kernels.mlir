// RUN: torch-mlir-opt --torch-legalize-for-target %s | FileCheck %s
// RUN: torch-mlir-opt --torch-legalize-for-target --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s --check-prefix=LOWERED

// The stock fusion crashes on a relu right after this dequantize.
// CHECK-LABEL: func.func @relu_after_a_quantize(
// CHECK: torch.aten.dequantize.self
// CHECK: torch.aten.unsqueeze
// CHECK: %[[APART:.*]] = torch.aten.squeeze.dim
// CHECK: torch.aten.relu %[[APART]]
// LOWERED-LABEL: func.func @relu_after_a_quantize(
// LOWERED: arith.cmpf ugt
func.func @relu_after_a_quantize(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %scale = torch.constant.float 0.5
  %int0 = torch.constant.int 0
  %qint8 = torch.constant.int 12
  %q = torch.aten.quantize_per_tensor %x, %scale, %int0, %qint8 : !torch.vtensor<[2,3],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[2,3],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[2,3],!torch.qint8> -> !torch.vtensor<[2,3],f32>
  %y = torch.aten.relu %d : !torch.vtensor<[2,3],f32> -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}

// CHECK-LABEL: func.func @nothing_to_fuse(
// CHECK-NOT: torch.aten.unsqueeze
// LOWERED-LABEL: func.func @nothing_to_fuse(
func.func @nothing_to_fuse(%x: !torch.vtensor<[2,3],si8>) -> !torch.vtensor<[2,3],f32> {
  %scale = torch.constant.float 0.5
  %int1 = torch.constant.int 1
  %q = torch.aten._make_per_tensor_quantized_tensor %x, %scale, %int1 : !torch.vtensor<[2,3],si8>, !torch.float, !torch.int -> !torch.vtensor<[2,3],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[2,3],!torch.qint8> -> !torch.vtensor<[2,3],f32>
  %y = torch.aten.tanh %d : !torch.vtensor<[2,3],f32> -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}
