"""Hardware that the tests cannot have, by stand-ins."""

import os
import types

import jax
import pytest
from core_tools import matmul
from stand_in import StandIn

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Placement, Sharding
from opsuite.cases.domain import Domain
from opsuite.cases.script import render
from opsuite.device import backend
from opsuite.ops.conv.geometry import Conv
from opsuite.program.choices import Choices
from opsuite.program.promises import TF32, Device
from opsuite.protocol.requests import RoundTrip
from opsuite.protocol.settings import Settings
from opsuite.results.outcome import Outcome
from opsuite.strategies.bounds import Bounds
from opsuite.strategies.drawing import draw_case
from opsuite.subjects.base import Subject


def promise(node, device, sharded):
    return node.step.promise(node, device, sharded)


@pytest.mark.parametrize("name", ["gpu", "cuda", "rocm", "oneapi"])
def test_every_vendors_gpu_is_a_gpu(name, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(224))
    settings = Settings(backend=name)
    assert (settings.backend_label, settings.is_exclusive, settings.lanes) == ("gpu", False, 16)
    monkeypatch.setattr(jax, "local_devices", lambda: [types.SimpleNamespace(platform=name, device_kind="")])
    assert promise(matmul(2, 2, 2).plan.forward.output, backend.oracle_device(settings.assume), False).operands == TF32


def test_the_named_vendor_is_the_one_started_and_only_local_devices_are_used(monkeypatch):
    config, local = {}, [types.SimpleNamespace(platform="gpu", id=id) for id in (4, 5)]
    monkeypatch.setattr(jax.config, "update", config.__setitem__)
    monkeypatch.setattr(jax, "local_devices", lambda: local)
    backend.start(Settings(backend="rocm"), lane=3)
    assert config == {"jax_platforms": "rocm,cpu", "jax_default_device": local[1]}
    sharded = matmul(2, 2, 2, context=Context(sharding=Sharding(splits=(Placement(),))))
    assert "jax.local_devices()" in render(sharded.plan).definitions


def test_a_default_algorithm_holds_for_dots_alone():
    device = Device("gpu", default_precision="F32_F32_F32")
    assert promise(matmul(2, 2, 2).plan.forward.output, device, False).operands.digits == 24
    assert promise(Case(Conv()).plan.forward.output, device, False).operands == TF32


def test_float32_operands_may_be_tf32_on_a_gpu_even_for_a_float64_result():
    def held(dtype, platform, **context):
        node = matmul(2, 2, 2, dtype, "float64", context=Context(**context)).plan.forward.output
        return promise(node, Device(platform), False).operands.digits

    assert held("float32", "gpu") == TF32.digits
    assert held("float32", "gpu", precision="highest") == held("float32", "cpu") == held("float64", "gpu") == 53


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_cudnns_attention_is_drawn_where_the_workers_have_a_gpu(platform):
    domain = StandIn([], backend=platform).pool().domain & Domain(ops=["attention"])
    cases = filter(None, (draw_case(Choices.seeded("tests", index), domain, Bounds()) for index in range(20)))
    assert any(case.geometry.implementation == "cudnn" for case in cases) == (platform == "gpu")


def test_every_algorithm_of_jax_has_a_bound():
    for preset in jax.lax.DotAlgorithmPreset:
        if preset.name != "DEFAULT":
            dtype = "float8_e5m2" if preset.name.startswith("ANY_F8") else "float32"
            case = matmul(2, 2, 2, dtype, "float64", context=Context(precision=preset.name))
            digits = promise(Case.from_json(case.to_json()).plan.forward.output, Device("gpu"), False).operands.digits
            assert (digits == 53) == (preset.name == "F64_F64_F64")


def test_a_sighting_has_the_variables_of_the_vendors_libraries(monkeypatch):
    kept = {"LIBTPU_INIT_ARGS": "--xla_tpu_x", "NVIDIA_TF32_OVERRIDE": "0", "MIOPEN_FIND_MODE": "2"}
    monkeypatch.setattr(os, "environ", kept | {"MIOPEN_USER_DB_PATH": "/home/me", "CUDNN_VERSION": "9", "HOME": "/"})
    assert backend.info(Settings(), None, Subject()).environment.variables == kept


def test_a_dtype_that_the_device_cannot_hold_is_unsupported_under_any_command():
    worker = StandIn([])
    worker.ask = lambda request: request.dtype != "int4" if isinstance(request, RoundTrip) else Outcome("wrong")
    assert worker.pool().run(matmul(2, 2, 2, "int4")).verdict == "unsupported"
    assert worker.pool().run(matmul(2, 2, 2, "int8")).verdict == "wrong"


def test_a_device_that_was_busy_once_does_not_lose_a_dtype():
    answers = iter([None, None, True])
    worker = StandIn([])
    worker.ask = lambda request: next(answers) if isinstance(request, RoundTrip) else Outcome("wrong")
    pool = worker.pool()
    assert [pool.run(matmul(2, 2, 2, "int8")).verdict for _ in range(2)] == ["unsupported", "wrong"]
