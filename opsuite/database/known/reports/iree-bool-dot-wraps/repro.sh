iree-compile module.mlir --iree-input-type=stablehlo --iree-input-demote-f64-to-f32=false --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=host -o module.vmfb
printf '\0\0\0\0\0\1\1\0\1\0\0\0' > input_0.bin
printf '\1\1\1\1\1\1' > input_1.bin
iree-run-module --module=module.vmfb --device=local-task --task_topology_group_count=2 --function=main --input=2x3x2xi1=@input_0.bin --input=3x2xi1=@input_1.bin