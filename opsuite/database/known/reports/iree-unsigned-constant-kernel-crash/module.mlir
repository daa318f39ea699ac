module @jit_f attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main() -> (tensor<1x1x4xui8> {jax.result_info = "result"}) {
    %c = stablehlo.constant dense<[[[3, 1]]]> : tensor<1x1x2xui8>
    %c_0 = stablehlo.constant dense<2> : tensor<1x1x4xui8>
    %0 = stablehlo.convolution(%c, %c_0) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [1], pad = [[0, 0]], lhs_dilate = [1], rhs_dilate = [1], reverse = [false]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<1x1x2xui8>, tensor<1x1x4xui8>) -> tensor<1x1x4xui8>
    return %0 : tensor<1x1x4xui8>
  }
}
