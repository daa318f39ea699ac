"""Runs Pallas kernels that are written for a TPU on a CPU, under JAX's TPU interpreter with its checks on.

The interpreter lacks some things that production kernels need, and they are added here, through its private names.
A reproducer holds this function as it stands, so it imports what it uses.
"""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def tpu_interpreter() -> "Iterator[None]":
    """Inside it, a Pallas call that names no interpret mode is interpreted."""
    import functools
    import io
    from unittest import mock

    import jax
    import numpy as np
    from jax._src.pallas import pallas_call
    from jax._src.pallas.mosaic.interpret import interpret_pallas_call as core
    from jax._src.pallas.mosaic.interpret import race_detection_state as races
    from jax._src.pallas.mosaic.interpret import shared_memory, utils
    from jax.experimental.pallas import tpu

    # Copies that share an entry of the vector clock can hide a race.
    mode = tpu.InterpretParams(detect_races=True, vector_clock_size=512)

    def interpreted(bind: "Any", *args: "Any", interpret: "Any", **params: "Any") -> "Any":
        is_for_tpu = isinstance(params.get("compiler_params"), tpu.CompilerParams | None)
        return bind(*args, interpret=interpret or (mode if is_for_tpu else False), **params)

    class Elements(tuple):
        """As an index it is a whole buffer. The race detector sees only the elements in `mask`."""

        mask: np.ndarray

    jax.tree_util.register_static(Elements)

    def is_plain(transform: "Any") -> bool:
        if not hasattr(transform, "indices"):
            return False
        return all(getattr(x, "stride", 1) == 1 and np.min(getattr(x, "start", x)) >= 0 for x in transform.indices)

    def bytes_of(buffer: np.ndarray, transforms: "Any") -> np.ndarray:
        """For each element of a view, the places of its bytes in the buffer. They are -1 where it is out of bounds."""
        places = np.arange(buffer.nbytes).reshape(*buffer.shape, buffer.itemsize)
        for each in jax.tree.map(int, transforms):
            if hasattr(each, "indices"):
                axis = 0
                for index in utils.to_range([each]):
                    at = np.arange(index.start, index.stop, index.step) if isinstance(index, slice) else np.array(index)
                    outside = (at < 0) | (at >= places.shape[axis])
                    places = places.take(at, axis, mode="clip")
                    places[(slice(None),) * axis + (outside,)] = -1
                    axis += at.ndim
            elif hasattr(each, "permutation"):
                places = places.transpose(*each.permutation, -1)
            elif hasattr(each, "shape") and not hasattr(each, "dtype"):
                places = places.reshape(*each.shape, places.shape[-1])
            elif hasattr(each, "dtype"):  # A TPU packs adjacent rows into one word.
                columns = places.swapaxes(-2, -3)
                width = np.dtype(each.dtype).itemsize
                places = columns.reshape(*columns.shape[:-2], -1, width).swapaxes(-2, -3)
        return places

    def through_views(access: "Any", reads: bool, writes: bool) -> "Any":
        """The interpreter takes no reshaped or bitcast ref, and its race detector no stride.

        It also lets a negative index wrap around, and holds a mask against the wrong axis.
        """

        def accessed(token, device, unit, space, number, transforms, *rest, **keywords):  # type: ignore[no-untyped-def]
            mask = rest[1] if reads and writes else None
            if mask is None and all(map(is_plain, transforms)):
                return access(token, device, unit, space, number, transforms, *rest, **keywords)
            name = core.TPU_MEMORY_SPACE_NAMES[int(space)]
            key = name, int(number), int(device), 0 if name == "hbm" else int(unit)
            memory = core._get_shared_memory()
            buffer = np.array(memory.mem[key][()])
            dtype = [buffer.dtype, *(np.dtype(x.dtype) for x in transforms if hasattr(x, "dtype"))][-1]
            if min(jax.dtypes.itemsize_bits(x) for x in (dtype, buffer.dtype)) < 8:
                raise NotImplementedError("a view of a ref whose elements are smaller than a byte")
            places = bytes_of(buffer, transforms)
            flat = buffer.reshape(-1).view(np.uint8)
            chosen = places if mask is None else places[np.asarray(mask)]
            if (chosen < 0).any() and (writes or memory.out_of_bounds_reads == "raise"):
                kind = "write" if writes else "read"
                raise IndexError(f"Out-of-bounds {kind}: a view reaches past a buffer of shape {buffer.shape}.")
            touched = Elements()
            touched.mask = np.zeros(buffer.shape, bool)
            touched.mask.flat[chosen[chosen >= 0] // buffer.itemsize] = True
            old = np.ascontiguousarray(np.append(flat, np.uint8(0xFF))[places]).view(dtype)[..., 0]
            if writes:
                new = np.array(rest[0], dtype, order="C")[..., None].view(np.uint8)
                flat[chosen] = new if mask is None else new[np.asarray(mask)]
                rest = (buffer, None) if reads else (buffer, *rest[1:])
            access(token, device, unit, space, number, touched, *rest, **keywords)
            return (token, old) if reads else token

        return core.fail_on_exception(accessed)

    def to_range(plain: "Any", transforms: "Any") -> "Any":
        return transforms if isinstance(transforms, Elements) else plain(transforms)

    def overlap(plain: "Any", a: "Any", b: "Any") -> bool:
        if not isinstance(a, Elements):
            a, b = b, a
        if not isinstance(a, Elements):
            return bool(plain(a, b))
        return bool(a.mask[b.mask if isinstance(b, Elements) else b].any())

    def forgetting(check: "Any", kind: str) -> "Any":
        """What races with an access also races with the same one made later. Keeping both takes quadratic time."""

        def checked(state: "Any", *access: "Any", **keywords: "Any") -> None:
            *thread, _, key, place = access
            if not isinstance(place, Elements):
                earlier = getattr(state, kind)
                earlier[key] = [x for x in earlier[key] if x[-2] != place or list(x[:-3]) != thread]
            if hasattr(state, "on_race"):
                check(state, *access, **keywords)
                return
            with contextlib.redirect_stdout(io.StringIO()) as printed:  # Before jax 0.12, a race is only printed.
                check(state, *access, **keywords)
            if state.races_found:
                raise RuntimeError(printed.getvalue())

        return checked

    def deadlock(timeout: float) -> None:
        raise RuntimeError("Deadlock: it waits on a semaphore that nothing will signal.")

    wait = shared_memory.Semaphore.wait

    def wait_or_fail(semaphore: "Any", *args: "Any", **keywords: "Any") -> None:
        if semaphore.shared_memory.num_cores == 1:
            semaphore.cv.wait = deadlock
        wait(semaphore, *args, **keywords)

    def at_exit(memory: "Any", device: int) -> "Any":
        """The interpreter runs a copy only when it is waited for, and so never sees the others."""
        if memory.num_cores == 1 and any(any(semaphore.tasks) for semaphore in memory.sem.values()):
            raise RuntimeError("A copy was started, and never waited for.")
        return left(memory, device)

    left = shared_memory.SharedMemory.get_sempahores_with_nonzero_count
    patches = [
        (shared_memory.SharedMemory, left.__name__, at_exit),
        (core, "get", through_views(core.get.__wrapped__, reads=True, writes=False)),
        (core, "store", through_views(core.store.__wrapped__, reads=False, writes=True)),
        (core, "swap", through_views(core.swap.__wrapped__, reads=True, writes=True)),
        (utils, "to_range", functools.partial(to_range, utils.to_range)),
        (races, "_ranges_overlap", functools.partial(overlap, races._ranges_overlap)),
        (races.RaceDetectionState, "check_read", forgetting(races.RaceDetectionState.check_read, "reads")),
        (races.RaceDetectionState, "check_write", forgetting(races.RaceDetectionState.check_write, "writes")),
        (shared_memory.Semaphore, "wait", wait_or_fail),
        (pallas_call.pallas_call_p, "bind", functools.partial(interpreted, pallas_call.pallas_call_p.bind)),
    ]
    with contextlib.ExitStack() as stack:
        for owner, name, value in patches:
            stack.enter_context(mock.patch.object(owner, name, value))
        with contextlib.suppress(ImportError, AttributeError):  # These came with later releases.
            from jax._src import tpu_info
            from jax._src.pallas.mpmd import mpmd_map_p

            stack.enter_context(mock.patch.object(mpmd_map_p, "bind", functools.partial(interpreted, mpmd_map_p.bind)))
            # A kernel that asks which chip it runs on is told of a TPU v6e.
            chip = tpu.get_tpu_info_for_chip(tpu.ChipVersion.TPU_V6E, 1)
            stack.enter_context(mock.patch.dict(tpu_info.registry, cpu=lambda: chip))
        yield
