// A resize whose mode is no constant may not be taken for a nearest one.
// form=raw target=linalg absorb=none any_size=False
func.func @main(%arg0: !torch.vtensor<[3,3,1,2],f32>) -> !torch.vtensor<[3,3,2,4],f32> attributes {torch.onnx_meta.opset_version = 21 : si64} {
  %float2.000000e00 = torch.constant.float 2.000000e+00
  %none = torch.constant.none
  %false = torch.constant.bool false
  %str = torch.constant.str "bilinear"
  %0 = torch.prim.ListConstruct %float2.000000e00, %float2.000000e00 : (!torch.float, !torch.float) -> !torch.list<float>
  %true = torch.constant.bool true
  %1 = torch.prim.If %true -> (!torch.str) {
    torch.prim.If.yield %str : !torch.str
  } else {
    torch.prim.If.yield %str : !torch.str
  }
  %2 = torch.aten.__interpolate.size_list_scale_list %arg0, %none, %0, %1, %false, %none, %false : !torch.vtensor<[3,3,1,2],f32>, !torch.none, !torch.list<float>, !torch.str, !torch.bool, !torch.none, !torch.bool -> !torch.vtensor<[3,3,2,4],f32>
  return %2 : !torch.vtensor<[3,3,2,4],f32>
}
