// Once the planner has taken a permute away, the lowering must not fuse the ops that it lay between.
// RUN: torch-mlir-opt --torch-fold-permutes --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s --check-prefixes=CHECK,REPAIRED --implicit-check-not=linalg.transpose
// RUN: torch-mlir-opt --torch-plan-layouts --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s --check-prefixes=CHECK,ALONE --implicit-check-not=linalg.transpose

// The stock fusion crashes on a relu right after this dequantize. The whole pipeline repairs that first, and a
// relu gives the same values on integers.
// CHECK-LABEL: func.func @relu_after_a_quantize(
// ALONE: arith.cmpf ugt
// REPAIRED: arith.maxsi
func.func @relu_after_a_quantize(%x: !torch.vtensor<[2,3],f32>) -> !torch.vtensor<[2,3],f32> {
  %scale = torch.constant.float 0.1
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %qint8 = torch.constant.int 12
  %swap = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %q = torch.aten.quantize_per_tensor %x, %scale, %int0, %qint8 : !torch.vtensor<[2,3],f32>, !torch.float, !torch.int, !torch.int -> !torch.vtensor<[2,3],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[2,3],!torch.qint8> -> !torch.vtensor<[2,3],f32>
  %t = torch.aten.permute %d, %swap : !torch.vtensor<[2,3],f32>, !torch.list<int> -> !torch.vtensor<[3,2],f32>
  %r = torch.aten.relu %t : !torch.vtensor<[3,2],f32> -> !torch.vtensor<[3,2],f32>
  %y = torch.aten.permute %r, %swap : !torch.vtensor<[3,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3],f32>
  return %y : !torch.vtensor<[2,3],f32>
}

// CHECK-LABEL: func.func @matmul_stays_float(
// CHECK: linalg.matmul {{.*}}tensor<3x3xf32>
func.func @matmul_stays_float(%x: !torch.vtensor<[3,3],si8>) -> !torch.vtensor<[3,3],f32> {
  %scale = torch.constant.float 0.1
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %swap = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %q = torch.aten._make_per_tensor_quantized_tensor %x, %scale, %int1 : !torch.vtensor<[3,3],si8>, !torch.float, !torch.int -> !torch.vtensor<[3,3],!torch.qint8>
  %d = torch.aten.dequantize.self %q : !torch.vtensor<[3,3],!torch.qint8> -> !torch.vtensor<[3,3],f32>
  %t = torch.aten.permute %d, %swap : !torch.vtensor<[3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3],f32>
  %p = torch.aten.mm %t, %t : !torch.vtensor<[3,3],f32>, !torch.vtensor<[3,3],f32> -> !torch.vtensor<[3,3],f32>
  %y = torch.aten.permute %p, %swap : !torch.vtensor<[3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3],f32>
  return %y : !torch.vtensor<[3,3],f32>
}
