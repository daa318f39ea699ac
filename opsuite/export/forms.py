"""The files of one vector, by their paths, in each form."""

import re

from opsuite.compilers import iree
from opsuite.export.vectors import NotExported, Vector
from opsuite.importer import writing

_RUN = "// RUN: stablehlo-opt -inline %s | stablehlo-translate --interpret"


def name_of(vector: Vector) -> str:
    return f"{re.sub('[^A-Za-z0-9]+', '_', vector.case.name)[:60].strip('_')}_{vector.case.id}"


def as_stablehlo(vector: Vector) -> dict[str, bytes]:
    """One file that checks itself, as StableHLO's own test data does."""
    module = writing.self_checking(vector.module, vector.inputs, vector.outputs)
    text = f"{_RUN}\n// {vector.case.name}\n\n{module}"
    return {f"{name_of(vector)}.mlir": text.encode()}


def as_iree(vector: Vector) -> dict[str, bytes]:
    """A folder, as IREE's operator tests are."""
    files = {"model.mlir": f"// {vector.case.name}\n{vector.module}".encode()}
    flags = []
    for flag, stem, arrays in (("input", "input", vector.inputs), ("expected_output", "output", vector.outputs)):
        for index, array in enumerate(arrays):
            try:
                flags.append(f"--{flag}={iree.type_of(array)}=@{stem}_{index}.bin")
            except NotImplementedError as error:
                raise NotExported(str(error)) from None
            files[f"{stem}_{index}.bin"] = array.tobytes()
    # By default its runner forgives a small difference. A comparison of bits would not forgive the sign of a zero.
    flags += ["--equality_mode=approximate", "--expected_rtol=0"]
    flags += [f"--expected_{name}_threshold=0" for name in ("f16", "bf16", "f32", "f64")]
    files["run_module_io_flags.txt"] = "\n".join([*flags, ""]).encode()
    return {f"{name_of(vector)}/{name}": content for name, content in files.items()}


FORMS = {"stablehlo": as_stablehlo, "iree": as_iree}
