// A transpose of bytes needs the integer profile, which a cast from bytes does not.
// form=backend target=tosa absorb=auto any_size=False
func.func @main(%x: !torch.vtensor<[2,3,4],si8>) -> !torch.vtensor<[3,4,2],f32> {
  %int6 = torch.constant.int 6
  %false = torch.constant.bool false
  %none = torch.constant.none
  %real = torch.aten.to.dtype %x, %int6, %false, %false, %none : !torch.vtensor<[2,3,4],si8>, !torch.int, !torch.bool, !torch.bool, !torch.none -> !torch.vtensor<[2,3,4],f32>
  %int1 = torch.constant.int 1
  %int2 = torch.constant.int 2
  %int0 = torch.constant.int 0
  %list_1_2_0 = torch.prim.ListConstruct %int1, %int2, %int0 : (!torch.int, !torch.int, !torch.int) -> !torch.list<int>
  %moved = torch.aten.permute %real, %list_1_2_0 : !torch.vtensor<[2,3,4],f32>, !torch.list<int> -> !torch.vtensor<[3,4,2],f32>
  %doubled = torch.aten.mul.Scalar %moved, %int2 : !torch.vtensor<[3,4,2],f32>, !torch.int -> !torch.vtensor<[3,4,2],f32>
  return %doubled : !torch.vtensor<[3,4,2],f32>
}
