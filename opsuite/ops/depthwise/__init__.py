"""The depthwise convolution layer of the Arm Compute Library."""
