module @jit_f1 attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<f64>, %arg1: tensor<f64>) -> (tensor<f64> {jax.result_info = "result"}) {
    %0 = stablehlo.cosine %arg0 : tensor<f64>
    %1 = stablehlo.sine %arg0 : tensor<f64>
    %2 = stablehlo.negate %arg1 : tensor<f64>
    %3 = stablehlo.multiply %2, %1 : tensor<f64>
    return %3 : tensor<f64>
  }
}
