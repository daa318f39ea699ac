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
    takes, gives = (list(map(writing.tensor_type, arrays)) for arrays in (vector.inputs, vector.outputs))
    results, operands = [f"%got#{i}" for i in range(len(gives))], [f"%in#{i}" for i in range(len(takes))]
    body = [writing.call("%in", "@inputs", [], [], takes)] * bool(takes)
    body += [
        writing.call("%want", "@expected", [], [], gives),
        writing.call("%got", writing.INNER, operands, takes, gives),
    ]
    for index, type in enumerate(gives):
        compared = f"(%got#{index}, %want#{index}) {{has_side_effect = true}} : ({type}, {type}) -> ()"
        body.append(f"stablehlo.custom_call @check.expect_eq{compared}")
    functions = [writing.function("public @main()", body, results, gives)]
    for name, arrays, types in (("inputs", vector.inputs, takes), ("expected", vector.outputs, gives)):
        names = [f"%c{i}" for i in range(len(arrays))]
        constants = list(map(writing.constant, names, arrays))
        functions += [writing.function(f"private @{name}()", constants, names, types)] * bool(arrays)
    text = f"{_RUN}\n// {vector.case.name}\n\n{writing.around(vector.module, *functions)}"
    return {f"{name_of(vector)}.mlir": text.encode()}


def as_iree(vector: Vector) -> dict[str, bytes]:
    """A folder, as IREE's operator tests are."""
    files, flags = {"model.mlir": f"// {vector.case.name}\n{vector.module}".encode()}, []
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
