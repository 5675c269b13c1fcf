// Token ids may come as int32.
// RUN: torch-mlir-opt --torch-legalize-for-target=int32-inputs %s | FileCheck %s

// CHECK-LABEL: func.func @ids(
// CHECK-SAME: %arg0: !torch.vtensor<[2],si32>, %arg1: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2],si64>
// CHECK: %[[WIDE:.*]] = torch.aten.to.dtype %arg0
// CHECK: return %[[WIDE]]
func.func @ids(%ids: !torch.vtensor<[2],si64>, %x: !torch.vtensor<[2,5],f32>) -> !torch.vtensor<[2],si64> {
  return %ids : !torch.vtensor<[2],si64>
}

// CHECK-LABEL: func.func private @private_stays(
// CHECK-SAME: %arg0: !torch.vtensor<[2],si64>)
func.func private @private_stays(%ids: !torch.vtensor<[2],si64>) -> !torch.vtensor<[2],si64> {
  return %ids : !torch.vtensor<[2],si64>
}
