module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2x1x2xf32>) -> (tensor<2x2x1xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.broadcast_in_dim %arg0, dims = [1, 2, 0] : (tensor<2x1x2xf32>) -> tensor<2x2x1xf32>
    return %0 : tensor<2x2x1xf32>
  }
}
