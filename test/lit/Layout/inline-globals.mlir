// RUN: torch-layout-opt --torch-plan-layouts %s | FileCheck %s

// CHECK-NOT: @held =
// CHECK: @kept
// CHECK: @changing
// CHECK: @external
util.global private @held = dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
util.global private @kept <inlining_policy = #util.inline.never> = dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
util.global private mutable @changing = dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
util.global private @external = #flow.parameter.named<"model"::"weight"> : tensor<3x2xf32>

!wide = !torch.vtensor<[2,3],f32>
!tall = !torch.vtensor<[3,2],f32>

// CHECK-LABEL: func @rewritten
// CHECK-NOT: util.global.load
// CHECK: literal(dense<{{\[\[}}1.000000e+00, 3.000000e+00, 5.000000e+00], [2.000000e+00, 4.000000e+00, 6.000000e+00]]>
// CHECK-NOT: permute
func.func @rewritten(%x: !wide) -> !wide {
  %load = util.global.load @held : tensor<3x2xf32>
  %weight = torch_c.from_builtin_tensor %load : tensor<3x2xf32> -> !tall
  %t = torch.aten.t %x : !wide -> !tall
  %product = torch.aten.mul.Tensor %t, %weight : !tall, !tall -> !tall
  %y = torch.aten.t %product : !tall -> !wide
  return %y : !wide
}

// CHECK-LABEL: func @left_alone
// CHECK-NOT: literal
func.func @left_alone() -> (!tall, !tall, !tall) {
  %kept = util.global.load @kept : tensor<3x2xf32>
  %changing = util.global.load @changing : tensor<3x2xf32>
  %external = util.global.load @external : tensor<3x2xf32>
  %0 = torch_c.from_builtin_tensor %kept : tensor<3x2xf32> -> !tall
  %1 = torch_c.from_builtin_tensor %changing : tensor<3x2xf32> -> !tall
  %2 = torch_c.from_builtin_tensor %external : tensor<3x2xf32> -> !tall
  return %0, %1, %2 : !tall, !tall, !tall
}
