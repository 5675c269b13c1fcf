// RUN: torch-mlir-opt --torch-choose-spellings %s | FileCheck %s

// CHECK-LABEL: func.func @large(
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[128,128],f32>
// CHECK: torch.aten.to.dtype {{.*}} -> !torch.vtensor<[128,128],bf16>
func.func @large(%x: !torch.vtensor<[128,128],bf16>, %w: !torch.vtensor<[128,128],bf16>) -> !torch.vtensor<[128,128],bf16> {
  %y = torch.aten.mm %x, %w : !torch.vtensor<[128,128],bf16>, !torch.vtensor<[128,128],bf16> -> !torch.vtensor<[128,128],bf16>
  return %y : !torch.vtensor<[128,128],bf16>
}

// With one row, widening the weight would take longer than the product.
// CHECK-LABEL: func.func @one_row(
// CHECK: torch.aten.mm {{.*}} -> !torch.vtensor<[1,1024],f16>
func.func @one_row(%x: !torch.vtensor<[1,1024],f16>, %w: !torch.vtensor<[1024,1024],f16>) -> !torch.vtensor<[1,1024],f16> {
  %y = torch.aten.mm %x, %w : !torch.vtensor<[1,1024],f16>, !torch.vtensor<[1024,1024],f16> -> !torch.vtensor<[1,1024],f16>
  return %y : !torch.vtensor<[1,1024],f16>
}
