module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main() -> (tensor<4xf8E5M2> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<[[6.000000e+00, 1.000000e+00], [-4.000000e+00, 7.000000e+00]]> : tensor<2x2xf8E5M2>
    %0 = stablehlo.transpose %cst, dims = [1, 0] : (tensor<2x2xf8E5M2>) -> tensor<2x2xf8E5M2>
    %1 = stablehlo.reshape %0 : (tensor<2x2xf8E5M2>) -> tensor<4xf8E5M2>
    %2 = stablehlo.slice %1 [1:4] : (tensor<4xf8E5M2>) -> tensor<3xf8E5M2>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %3 = stablehlo.compare LT, %c, %c_0, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %c_2 = stablehlo.constant dense<4> : tensor<i32>
    %4 = stablehlo.add %c_1, %c_2 : tensor<i32>
    %c_3 = stablehlo.constant dense<0> : tensor<i32>
    %5 = stablehlo.select %3, %4, %c_3 : tensor<i1>, tensor<i32>
    %6 = stablehlo.dynamic_update_slice %1, %2, %5 : (tensor<4xf8E5M2>, tensor<3xf8E5M2>, tensor<i32>) -> tensor<4xf8E5M2>
    return %6 : tensor<4xf8E5M2>
  }
}
