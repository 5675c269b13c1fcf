// RUN: torch-mlir-opt --torch-choose-spellings --torch-backend-to-linalg-on-tensors-backend-pipeline %s | FileCheck %s

// CHECK-LABEL: func.func @of_bytes(
// CHECK: linalg.matmul {iree.opt.data_tiling} ins({{.*}} : tensor<8x64xi16>, tensor<64x32xi16>) outs({{.*}} : tensor<8x32xi32>)
func.func @of_bytes(%x: !torch.vtensor<[8,64],ui8>) -> !torch.vtensor<[8,32],si32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int32 = torch.constant.int 3
  %w = torch.vtensor.literal(dense<-255> : tensor<64x32xsi32>) : !torch.vtensor<[64,32],si32>
  %wide = torch.aten.to.dtype %x, %int32, %false, %false, %none : !torch.vtensor<[8,64],ui8>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[8,64],si32>
  %y = torch.aten.mm %wide, %w : !torch.vtensor<[8,64],si32>, !torch.vtensor<[64,32],si32> -> !torch.vtensor<[8,32],si32>
  return %y : !torch.vtensor<[8,32],si32>
}

// CHECK-LABEL: func.func @too_large_a_weight(
// CHECK-NOT: xi16>
func.func @too_large_a_weight(%x: !torch.vtensor<[8,64],ui8>) -> !torch.vtensor<[8,32],si32> {
  %none = torch.constant.none
  %false = torch.constant.bool false
  %int32 = torch.constant.int 3
  %w = torch.vtensor.literal(dense<32768> : tensor<64x32xsi32>) : !torch.vtensor<[64,32],si32>
  %wide = torch.aten.to.dtype %x, %int32, %false, %false, %none : !torch.vtensor<[8,64],ui8>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[8,64],si32>
  %y = torch.aten.mm %wide, %w : !torch.vtensor<[8,64],si32>, !torch.vtensor<[64,32],si32> -> !torch.vtensor<[8,32],si32>
  return %y : !torch.vtensor<[8,32],si32>
}

// CHECK-LABEL: func.func @of_any_integers(
// CHECK-NOT: xi16>
func.func @of_any_integers(%x: !torch.vtensor<[8,64],si32>) -> !torch.vtensor<[8,32],si32> {
  %w = torch.vtensor.literal(dense<3> : tensor<64x32xsi32>) : !torch.vtensor<[64,32],si32>
  %y = torch.aten.mm %x, %w : !torch.vtensor<[8,64],si32>, !torch.vtensor<[64,32],si32> -> !torch.vtensor<[8,32],si32>
  return %y : !torch.vtensor<[8,32],si32>
}
