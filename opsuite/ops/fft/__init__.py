"""`lax.fft`, in all four kinds."""
