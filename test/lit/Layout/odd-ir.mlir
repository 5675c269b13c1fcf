// IR that verifies, but that the rules do not describe, stays as it is.
// RUN: torch-mlir-opt --torch-decompose-channel-shuffle %s -o %t.before
// RUN: torch-mlir-opt --torch-fold-permutes=absorb=all %s -o %t.after
// RUN: diff %t.before %t.after

func.func @axis_at_run_time(%x: !torch.vtensor<[2,3,4],f32>, %axis: !torch.int) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %none = torch.constant.none
  %result = torch.aten.cumsum %moved, %axis, %none : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.none -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

func.func @axis_out_of_range(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %none = torch.constant.none
  %int3 = torch.constant.int 3
  %result = torch.aten.cumsum %moved, %int3, %none : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.none -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

func.func @axis_of_lowest_value(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %none = torch.constant.none
  %int_minus9223372036854775808 = torch.constant.int -9223372036854775808
  %result = torch.aten.cumsum %moved, %int_minus9223372036854775808, %none : !torch.vtensor<[3,4,2],f32>, !torch.int, !torch.none -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

func.func @dims_at_run_time(%x: !torch.vtensor<[2,3,4],f32>, %dims: !torch.list<int>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %result = torch.aten.flip %moved, %dims : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

func.func @dims_changed_after_they_are_listed(%x: !torch.vtensor<[2,3,4],f32>) -> !torch.vtensor<[2,3,4],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %list_0 = torch.prim.ListConstruct %int0 : (!torch.int) -> !torch.list<int>
  %0 = torch.aten.append.t %list_0, %int1 : !torch.list<int>, !torch.int -> !torch.list<int>
  %result = torch.aten.flip %moved, %list_0 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],f32>, !torch.list<int> -> !torch.vtensor<[2,3,4],f32>
  return %back : !torch.vtensor<[2,3,4],f32>
}

func.func @unknown_dtype(%x: !torch.vtensor<[2,3,4],unk>) -> !torch.vtensor<[2,3,4],unk> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[2,3,4],unk>, !torch.list<int> -> !torch.vtensor<[3,4,2],unk>
  %result = torch.aten.relu %moved : !torch.vtensor<[3,4,2],unk> -> !torch.vtensor<[3,4,2],unk>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[3,4,2],unk>, !torch.list<int> -> !torch.vtensor<[2,3,4],unk>
  return %back : !torch.vtensor<[2,3,4],unk>
}

func.func @size_past_the_limit(%x: !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>) -> !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32> {
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %x, %list_1_2_0 : !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>, !torch.list<int> -> !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>
  %result = torch.aten.relu %moved : !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32> -> !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>
  %list_2_0_1 = torch.prim.ListConstruct %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %back = torch.aten.permute %result, %list_2_0_1 : !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>, !torch.list<int> -> !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>
  return %back : !torch.vtensor<[4611686018427387904,4611686018427387904,4611686018427387904],f32>
}

func.func @no_permutation(%x: !torch.vtensor<[3,3,3],f32>, %dims: !torch.list<int>) -> !torch.vtensor<[3,3,3],f32> {
  %0 = torch.aten.permute %x, %dims : !torch.vtensor<[3,3,3],f32>, !torch.list<int> -> !torch.vtensor<[3,3,3],f32>
  %int0 = torch.constant.int 0
  %int7 = torch.constant.int 7
  %1 = torch.aten.transpose.int %0, %int0, %int7 : !torch.vtensor<[3,3,3],f32>, !torch.int, !torch.int -> !torch.vtensor<[3,3,3],f32>
  return %1 : !torch.vtensor<[3,3,3],f32>
}

#sparse = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
func.func @sparse(%x: !torch.vtensor<[2,3],f32,#sparse>) -> !torch.vtensor<[2,3],f32,#sparse> {
  %0 = torch.aten.t %x : !torch.vtensor<[2,3],f32,#sparse> -> !torch.vtensor<[3,2],f32,#sparse>
  %1 = torch.aten.t %0 : !torch.vtensor<[3,2],f32,#sparse> -> !torch.vtensor<[2,3],f32,#sparse>
  return %1 : !torch.vtensor<[2,3],f32,#sparse>
}

func.func @rank_past_the_limit(%x: !torch.vtensor<[2,2,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],f32>) -> !torch.vtensor<[2,2,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],f32> {
  %int0 = torch.constant.int 0
  %int1 = torch.constant.int 1
  %0 = torch.aten.transpose.int %x, %int0, %int1 : !torch.vtensor<[2,2,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],f32>, !torch.int, !torch.int -> !torch.vtensor<[2,2,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],f32>
  return %0 : !torch.vtensor<[2,2,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1],f32>
}
