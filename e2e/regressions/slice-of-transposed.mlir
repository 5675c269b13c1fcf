// A second run changes nothing.
// form=raw target=tosa absorb=all any_size=True
func.func @main(%arg0: !torch.vtensor<[6,2,3,2,1],f32>) -> !torch.vtensor<[6,2,1,2,2],f32> {
  %int2 = torch.constant.int 2
  %int4 = torch.constant.int 4
  %0 = torch.aten.transpose.int %arg0, %int2, %int4 : !torch.vtensor<[6,2,3,2,1],f32>, !torch.int, !torch.int -> !torch.vtensor<[6,2,1,2,3],f32>
  %int-1 = torch.constant.int -1
  %int0 = torch.constant.int 0
  %none = torch.constant.none
  %1 = torch.aten.slice.Tensor %0, %int-1, %int0, %none, %int2 : !torch.vtensor<[6,2,1,2,3],f32>, !torch.int, !torch.int, !torch.none, !torch.int -> !torch.vtensor<[6,2,1,2,2],f32>
  return %1 : !torch.vtensor<[6,2,1,2,2],f32>
}
