// A resize that changes nothing once crashed the pass.
// form=backend target=linalg absorb=auto any_size=False
func.func @main(%arg0: !torch.vtensor<[2,2,3,2],f32>) -> !torch.vtensor<[2,2,3,2],f32> {
  %false = torch.constant.bool false
  %str = torch.constant.str "nearest"
  %none = torch.constant.none
  %int3 = torch.constant.int 3
  %int2 = torch.constant.int 2
  %0 = torch.prim.ListConstruct %int3, %int2 : (!torch.int, !torch.int) -> !torch.list<int>
  %1 = torch.aten.__interpolate.size_list_scale_list %arg0, %0, %none, %str, %none, %none, %false : !torch.vtensor<[2,2,3,2],f32>, !torch.list<int>, !torch.none, !torch.str, !torch.none, !torch.none, !torch.bool -> !torch.vtensor<[2,2,3,2],f32>
  return %1 : !torch.vtensor<[2,2,3,2],f32>
}
