"""The image convolution of the Arm Compute Library: bytes in, scaled and saturated integers out."""
