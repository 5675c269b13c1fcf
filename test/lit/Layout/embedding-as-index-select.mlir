// A permute of a constant embedding goes into its table, once the embedding is an index_select.
// RUN: torch-mlir-opt --torch-plan-layouts %s | FileCheck %s --implicit-check-not=aten.permute

// CHECK-LABEL: func.func @constant_positions(
// CHECK: %[[TABLE:.*]] = torch.vtensor.literal(dense<{{\[+}}1, 3, 5, 7], [2, 4, 6, 8]]>
// CHECK: torch.aten.index_select %[[TABLE]], %int1
func.func @constant_positions(%x: !torch.vtensor<[2,3],si64>) -> !torch.vtensor<[2,3],si64> {
  %table = torch.vtensor.literal(dense<[[1, 2], [3, 4], [5, 6], [7, 8]]> : tensor<4x2xsi64>) : !torch.vtensor<[4,2],si64>
  %positions = torch.vtensor.literal(dense<[1, 2, 3]> : tensor<3xsi64>) : !torch.vtensor<[3],si64>
  %int-1 = torch.constant.int -1
  %false = torch.constant.bool false
  %rows = torch.aten.embedding %table, %positions, %int-1, %false, %false : !torch.vtensor<[4,2],si64>, !torch.vtensor<[3],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor<[3,2],si64>
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %list_1_0 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %columns = torch.aten.permute %rows, %list_1_0 : !torch.vtensor<[3,2],si64>, !torch.list<int> -> !torch.vtensor<[2,3],si64>
  %result = torch.aten.mul.Tensor %x, %columns : !torch.vtensor<[2,3],si64>, !torch.vtensor<[2,3],si64> -> !torch.vtensor<[2,3],si64>
  return %result : !torch.vtensor<[2,3],si64>
}

// CHECK-LABEL: func.func @tokens_at_run_time_stay(
// CHECK: %[[ROWS:.*]] = torch.aten.embedding
// CHECK: torch.aten.permute %[[ROWS]]
func.func @tokens_at_run_time_stay(%tokens: !torch.vtensor<[3],si64>) -> !torch.vtensor<[2,3],si64> {
  %table = torch.vtensor.literal(dense<[[1, 2], [3, 4], [5, 6], [7, 8]]> : tensor<4x2xsi64>) : !torch.vtensor<[4,2],si64>
  %int-1 = torch.constant.int -1
  %false = torch.constant.bool false
  %rows = torch.aten.embedding %table, %tokens, %int-1, %false, %false : !torch.vtensor<[4,2],si64>, !torch.vtensor<[3],si64>, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor<[3,2],si64>
  %int1 = torch.constant.int 1
  %int0 = torch.constant.int 0
  %list_1_0 = torch.prim.ListConstruct %int1, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %columns = torch.aten.permute %rows, %list_1_0 : !torch.vtensor<[3,2],si64>, !torch.list<int> -> !torch.vtensor<[2,3],si64>
  return %columns : !torch.vtensor<[2,3],si64>
}
