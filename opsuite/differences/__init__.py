"""Says why two runs differ, from what each left behind. It needs no backend."""
