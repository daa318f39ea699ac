Datatypes:
  - rocblas_datatype: { bases: [ c_int ], attr: { f16_r: 150, f32_r: 151 } }
  - { half: f16_r }

Definitions:
  - &single { a_type: f32_r, b_type: f32_r, c_type: f32_r, d_type: f32_r, compute_type: f32_r }
  - &mixed { a_type: f16_r, <<: *single, b_type: 150 }

Arguments: [ function: c_char*64, name: c_char*64, alpha: c_double, beta: c_double, M: c_int, transB: c_char,
             batch_count: c_int, a_type: rocblas_datatype, b_type: rocblas_datatype ]

Defaults: { M: 128, N: 128, K: 128, alpha: 1.0, beta: 0.0, batch_count: 1, category: nightly }
