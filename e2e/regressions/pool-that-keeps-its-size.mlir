// The lowering does not fold an average pool with a window of one element.
// form=backend target=tosa absorb=all any_size=True
func.func @main(%arg0: !torch.vtensor<[2,2,5,1],f32>) -> !torch.vtensor<[5,1,2,2],f32> {
  %int3 = torch.constant.int 3
  %none = torch.constant.none
  %true = torch.constant.bool true
  %false = torch.constant.bool false
  %int0 = torch.constant.int 0
  %int2 = torch.constant.int 2
  %int1 = torch.constant.int 1
  %0 = torch.prim.ListConstruct %int1, %int1 : (!torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.prim.ListConstruct %int1, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %2 = torch.prim.ListConstruct %int0, %int0 : (!torch.int, !torch.int) -> !torch.list<int>
  %3 = torch.aten.avg_pool2d %arg0, %0, %1, %2, %false, %true, %none : !torch.vtensor<[2,2,5,1],f32>, !torch.list<int>, !torch.list<int>, !torch.list<int>, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[2,2,5,1],f32>
  %4 = torch.prim.ListConstruct %int0, %int1, %int3, %int2 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %5 = torch.aten.permute %3, %4 : !torch.vtensor<[2,2,5,1],f32>, !torch.list<int> -> !torch.vtensor<[2,2,1,5],f32>
  %6 = torch.prim.ListConstruct %int3, %int2, %int0, %int1 : (!torch.int, !torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %7 = torch.aten.permute %5, %6 : !torch.vtensor<[2,2,1,5],f32>, !torch.list<int> -> !torch.vtensor<[5,1,2,2],f32>
  return %7 : !torch.vtensor<[5,1,2,2],f32>
}
