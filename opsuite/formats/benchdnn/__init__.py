"""oneDNN's benchdnn: convolution, deconvolution and matmul descriptors, and batch files of them."""
