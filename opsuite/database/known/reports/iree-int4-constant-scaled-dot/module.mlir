module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main() -> (tensor<bf16> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<[-2, 3]> : tensor<2xi4>
    %c_0 = stablehlo.constant dense<[1, -1]> : tensor<2xi4>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<bf16>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<bf16>) -> tensor<1xbf16>
    %1 = stablehlo.convert %0 : (tensor<1xbf16>) -> tensor<1xf8E8M0FNU>
    %cst_1 = stablehlo.constant dense<1.000000e+00> : tensor<bf16>
    %2 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<bf16>) -> tensor<1xbf16>
    %3 = stablehlo.convert %2 : (tensor<1xbf16>) -> tensor<1xf8E8M0FNU>
    %4 = stablehlo.composite "xla.scaled_dot" %c, %c_0, %1, %3 {composite_attributes = {dimension_numbers = [[[0], [0]], [[], []]], preferred_element_type = bf16}, decomposition = @xla.scaled_dot} : (tensor<2xi4>, tensor<2xi4>, tensor<1xf8E8M0FNU>, tensor<1xf8E8M0FNU>) -> tensor<bf16>
    return %4 : tensor<bf16>
  }
  func.func private @xla.scaled_dot(%arg0: tensor<2xi4>, %arg1: tensor<2xi4>, %arg2: tensor<1xf8E8M0FNU>, %arg3: tensor<1xf8E8M0FNU>) -> tensor<bf16> {
    %0 = stablehlo.broadcast_in_dim %arg2, dims = [0] : (tensor<1xf8E8M0FNU>) -> tensor<1x1xf8E8M0FNU>
    %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x1xf8E8M0FNU>) -> tensor<1x2xf8E8M0FNU>
    %2 = stablehlo.reshape %1 : (tensor<1x2xf8E8M0FNU>) -> tensor<2xf8E8M0FNU>
    %3 = stablehlo.convert %arg0 : (tensor<2xi4>) -> tensor<2xbf16>
    %4 = stablehlo.convert %2 : (tensor<2xf8E8M0FNU>) -> tensor<2xbf16>
    %5 = stablehlo.multiply %3, %4 : tensor<2xbf16>
    %6 = stablehlo.broadcast_in_dim %arg3, dims = [0] : (tensor<1xf8E8M0FNU>) -> tensor<1x1xf8E8M0FNU>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1] : (tensor<1x1xf8E8M0FNU>) -> tensor<1x2xf8E8M0FNU>
    %8 = stablehlo.reshape %7 : (tensor<1x2xf8E8M0FNU>) -> tensor<2xf8E8M0FNU>
    %9 = stablehlo.convert %arg1 : (tensor<2xi4>) -> tensor<2xbf16>
    %10 = stablehlo.convert %8 : (tensor<2xf8E8M0FNU>) -> tensor<2xbf16>
    %11 = stablehlo.multiply %9, %10 : tensor<2xbf16>
    %12 = stablehlo.dot_general %5, %11, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2xbf16>, tensor<2xbf16>) -> tensor<bf16>
    return %12 : tensor<bf16>
  }
}
