"""`lax.conv_general_dilated`."""
