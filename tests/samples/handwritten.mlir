// CHECK: %0 = stablehlo.dot %a, %b : (tensor<9x9xf32>, tensor<9x9xf32>) -> tensor<9x9xf32>
func.func @older(%x: tensor<2x9x8x4xf32>, %w: tensor<3x2x2x6xf32>) {
  %0 = "mhlo.convolution"(%x, %w) {
    batch_group_count = 1 : i64,
    dimension_numbers = #mhlo.conv<raw
      input_feature_dimension = 3, input_spatial_dimensions = [1, 2],
      kernel_input_feature_dimension = 2, kernel_output_feature_dimension = 3, kernel_spatial_dimensions = [0, 1],
      output_feature_dimension = 3, output_spatial_dimensions = [1, 2]>,
    feature_group_count = 2 : i64,
    padding = dense<[[1, -1], [0, 2]]> : tensor<2x2xi64>,
    lhs_dilation = dense<[1, 2]> : tensor<2xi64>, rhs_dilation = array<i64: 3, 1>,
    window_strides = dense<[2, 1]> : tensor<2xi64>, window_reversal = array<i1: false, true>,
    precision_config = [#mhlo<precision HIGHEST>, #mhlo<precision HIGHEST>]
  } : (tensor<2x9x8x4xf32>, tensor<3x2x2x6xf32>)
      -> tensor<2x2x16x6xf32>
  %1 = "mhlo.dot_general"(%a, %b) {dot_dimension_numbers = {
    lhs_batching_dimensions = dense<> : tensor<0xi64>, lhs_contracting_dimensions = dense<0> : tensor<1xi64>,
    rhs_batching_dimensions = dense<> : tensor<0xi64>, rhs_contracting_dimensions = dense<1> : tensor<1xi64>
  }} : (tensor<4x2xui8>, tensor<3x4xui8>) -> tensor<2x3xui32>
  return
}

// -----

util.func @newer() {
  %0 = stablehlo.dot %a, %v : (tensor<2x3xcomplex<f32>>, tensor<3xcomplex<f32>>) -> tensor<2xcomplex<f32>>
  %1 = stablehlo.broadcast %p, sizes = [4] : (tensor<2xi1>) -> tensor<4x2xi1>
  %2 = "stablehlo.convolution"(%x, %w) <{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>,
    padding = dense<2> : tensor<1x2xi64>}> : (tensor<1x1x5xf16>, tensor<1x1x3xf16>) -> tensor<1x1x7xf16>
  %3 = stablehlo.dot %c, %d : (tensor<?x3xf32>, tensor<3x2xf32>) -> tensor<?x2xf32>
  %4 = stablehlo.dot %c, %q : (tensor<2x3xf32>, tensor<3x2x!quant.uniform<i8:f32, 0.5:3>>) -> tensor<2x2xf32>
  %5 = stablehlo.einsum %c, %d, config = "ab,bc->ac" : (tensor<2x3xf32>, tensor<3x2xf32>) -> tensor<2x2xf32>
  util.return
}
