module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2xui8>, %arg1: tensor<2xui8>) -> (tensor<i32> {jax.result_info = "result"}) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2xui8>, tensor<2xui8>) -> tensor<i32>
    return %0 : tensor<i32>
  }
}
