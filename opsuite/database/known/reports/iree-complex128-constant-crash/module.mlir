module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<17xcomplex<f64>>) -> (tensor<complex<f64>> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<[(2.000000e+00,3.000000e+00), (2.000000e+00,1.000000e+00), (2.000000e+00,-1.000000e+00), (-2.000000e+00,-1.000000e+00), (-1.000000e+00,-2.000000e+00), (2.000000e+00,3.000000e+00), (-2.000000e+00,-2.000000e+00), (2.000000e+00,2.000000e+00), (3.000000e+00,1.000000e+00), (3.000000e+00,1.000000e+00), (-3.000000e+00,1.000000e+00), (-1.000000e+00,-3.000000e+00), (1.000000e+00,-1.000000e+00), (-3.000000e+00,-1.000000e+00), (-2.000000e+00,2.000000e+00), (1.000000e+00,1.000000e+00), (-1.000000e+00,-1.000000e+00)]> : tensor<17xcomplex<f64>>
    %0 = stablehlo.dot_general %arg0, %cst, contracting_dims = [0] x [0], precision = [DEFAULT, DEFAULT] : (tensor<17xcomplex<f64>>, tensor<17xcomplex<f64>>) -> tensor<complex<f64>>
    return %0 : tensor<complex<f64>>
  }
}
