module @jit_f1 attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1xf32>, %arg1: tensor<2x1x1xi32>, %arg2: tensor<1xf32>, %arg3: tensor<1x1x1xf32>, %arg4: tensor<1x1x1xf32>) -> (tensor<2x1xf32> {jax.result_info = "result[0]"}, tensor<2x1x1x1xf32> {jax.result_info = "result[1]"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<2x1xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<2x1x1x1xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %2:8 = stablehlo.while(%iterArg = %arg1, %iterArg_1 = %arg0, %iterArg_2 = %arg2, %iterArg_3 = %arg3, %iterArg_4 = %arg4, %iterArg_5 = %c, %iterArg_6 = %0, %iterArg_7 = %1) : tensor<2x1x1xi32>, tensor<1xf32>, tensor<1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<i32>, tensor<2x1xf32>, tensor<2x1x1x1xf32>
    cond {
      %c_8 = stablehlo.constant dense<2> : tensor<i32>
      %3 = stablehlo.compare LT, %iterArg_5, %c_8, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %3 : tensor<i1>
    } do {
      %3 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_5) : (tensor<2x1x1xi32>, tensor<i32>) -> tensor<1x1xi32>
      %c_8 = stablehlo.constant dense<0> : tensor<1xi32>
      %c_9 = stablehlo.constant dense<2147483647> : tensor<i32>
      %4 = stablehlo.broadcast_in_dim %c_9, dims = [] : (tensor<i32>) -> tensor<1xi32>
      %5 = stablehlo.minimum %c_8, %4 : tensor<1xi32>
      %6 = stablehlo.broadcast_in_dim %5, dims = [1] : (tensor<1xi32>) -> tensor<1x1xi32>
      %c_10 = stablehlo.constant dense<0> : tensor<i32>
      %7 = stablehlo.broadcast_in_dim %c_10, dims = [] : (tensor<i32>) -> tensor<1x1xi32>
      %8 = stablehlo.clamp %7, %3, %6 : tensor<1x1xi32>
      %9 = "stablehlo.scatter"(%iterArg_1, %8, %iterArg_2) <{indices_are_sorted = false, scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = false}> ({
      ^bb0(%arg5: tensor<f32>, %arg6: tensor<f32>):
        %14 = stablehlo.add %arg5, %arg6 : tensor<f32>
        stablehlo.return %14 : tensor<f32>
      }) : (tensor<1xf32>, tensor<1x1xi32>, tensor<1xf32>) -> tensor<1xf32>
      %10 = stablehlo.convolution(%iterArg_3, %iterArg_4) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {stride = [1], pad = [[0, 0]], lhs_dilate = [1], rhs_dilate = [1], reverse = [false]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<1x1x1xf32>, tensor<1x1x1xf32>) -> tensor<1x1x1xf32>
      %11 = func.call @dynamic_update_index_in_dim(%iterArg_6, %9, %iterArg_5) : (tensor<2x1xf32>, tensor<1xf32>, tensor<i32>) -> tensor<2x1xf32>
      %12 = func.call @dynamic_update_index_in_dim_0(%iterArg_7, %10, %iterArg_5) : (tensor<2x1x1x1xf32>, tensor<1x1x1xf32>, tensor<i32>) -> tensor<2x1x1x1xf32>
      %c_11 = stablehlo.constant dense<1> : tensor<i32>
      %13 = stablehlo.add %iterArg_5, %c_11 : tensor<i32>
      stablehlo.return %iterArg, %iterArg_1, %iterArg_2, %iterArg_3, %iterArg_4, %13, %11, %12 : tensor<2x1x1xi32>, tensor<1xf32>, tensor<1xf32>, tensor<1x1x1xf32>, tensor<1x1x1xf32>, tensor<i32>, tensor<2x1xf32>, tensor<2x1x1x1xf32>
    }
    return %2#6, %2#7 : tensor<2x1xf32>, tensor<2x1x1x1xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<2x1x1xi32>, %arg1: tensor<i32>) -> tensor<1x1xi32> {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, %c_0, sizes = [1, 1, 1] : (tensor<2x1x1xi32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<1x1x1xi32>
    %1 = stablehlo.reshape %0 : (tensor<1x1x1xi32>) -> tensor<1x1xi32>
    return %1 : tensor<1x1xi32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<2x1xf32>, %arg1: tensor<1xf32>, %arg2: tensor<i32>) -> tensor<2x1xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<1xf32>) -> tensor<1x1xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c : (tensor<2x1xf32>, tensor<1x1xf32>, tensor<i32>, tensor<i32>) -> tensor<2x1xf32>
    return %1 : tensor<2x1xf32>
  }
  func.func private @dynamic_update_index_in_dim_0(%arg0: tensor<2x1x1x1xf32>, %arg1: tensor<1x1x1xf32>, %arg2: tensor<i32>) -> tensor<2x1x1x1xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [1, 2, 3] : (tensor<1x1x1xf32>) -> tensor<1x1x1x1xf32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %c_0 = stablehlo.constant dense<0> : tensor<i32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c, %c_0, %c_1 : (tensor<2x1x1x1xf32>, tensor<1x1x1x1xf32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<2x1x1x1xf32>
    return %1 : tensor<2x1x1x1xf32>
  }
}
