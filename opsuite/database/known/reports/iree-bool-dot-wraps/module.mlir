module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<2x3x2xi1>, %arg1: tensor<3x2xi1>) -> (tensor<2x2x2xi1> {jax.result_info = "result"}) {
    %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2x3x2xi1>, tensor<3x2xi1>) -> tensor<2x2x2xi1>
    %1 = stablehlo.transpose %0, dims = [0, 2, 1] : (tensor<2x2x2xi1>) -> tensor<2x2x2xi1>
    return %1 : tensor<2x2x2xi1>
  }
}
