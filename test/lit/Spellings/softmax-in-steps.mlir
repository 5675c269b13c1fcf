// RUN: torch-mlir-opt --decompose-complex-ops --torch-choose-spellings %s | FileCheck %s

// CHECK-LABEL: func.func @large(
// CHECK: %[[SUM:.*]] = torch.aten.sum.dim_IntList
// CHECK: %[[SAME:.*]] = torch.aten.add.Tensor %[[SUM]]
// CHECK: torch.aten.div.Tensor %{{.*}}, %[[SAME]]
func.func @large(%x: !torch.vtensor<[256,128],f32>) -> !torch.vtensor<[256,128],f32> {
  %false = torch.constant.bool false
  %int1 = torch.constant.int 1
  %y = torch.aten._softmax %x, %int1, %false : !torch.vtensor<[256,128],f32>, !torch.int, !torch.bool -> !torch.vtensor<[256,128],f32>
  return %y : !torch.vtensor<[256,128],f32>
}

// CHECK-LABEL: func.func @small(
// CHECK-NOT: torch.aten.add
func.func @small(%x: !torch.vtensor<[4,128],f32>) -> !torch.vtensor<[4,128],f32> {
  %false = torch.constant.bool false
  %int1 = torch.constant.int 1
  %y = torch.aten._softmax %x, %int1, %false : !torch.vtensor<[4,128],f32>, !torch.int, !torch.bool -> !torch.vtensor<[4,128],f32>
  return %y : !torch.vtensor<[4,128],f32>
}
