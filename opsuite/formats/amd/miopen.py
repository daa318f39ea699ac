"""MIOpenDriver command lines, in a script or among the other lines of a log."""

import dataclasses
import difflib
import re
from collections.abc import Iterator

from opsuite.cases.case import Case
from opsuite.cases.context import Context, Neighbour
from opsuite.errors import InputError, at_least
from opsuite.formats import convs, logs
from opsuite.formats.base import BACKWARD_WEIGHT, DIRECTIONS, FORWARD, Entry, Note, ReadOptions
from opsuite.formats.rows import LeftOut, guarded, integer
from opsuite.ops.conv.geometry import Conv
from opsuite.steps.window import Window

# rocMLIR writes the same commands without the driver's name. The flags end at a quote, comma or redirection,
# but `#`, `$`, `!` and `&` are flag letters here, not shell syntax.
_COMMAND = re.compile(
    r"""(?:MIOpenDriver(?:\.exe)?["']?[ \t]+|(?:^|[\t"']) *(?=conv(?:b?fp\d\w*|bf8\w*|int8)?[ \t]+-\S))"""
    r"""(\w+)([ \t]+-(?:[^"'`,;|&>]|(?<=-)&)*+|[ \t]*$)""",
    re.IGNORECASE,
)
_TAB = "\t"
_DTYPES = {"conv": "float32", "convfp16": "float16", "convbfp16": "bfloat16", "convint8": "int8"}
_FLAGS = {
    "batchsize": ("n", "100"),
    "in_channels": ("c", "3"),
    "out_channels": ("k", "32"),
    "group_count": ("g", "1"),
    "spatial_dim": ("_", "2"),
    **{
        f"{name}_{axis}": (letter, default)
        for name, letters, default in (
            ("in", "!HW", "32"),
            ("fil", "@yx", "3"),
            ("pad", "$pq", "0"),
            ("conv_stride", "#uv", "1"),
            ("dilation", "^lj", "1"),
            ("trans_output_pad", "%YX", "0"),
        )
        for axis, letter in zip("dhw", letters)
    },
    "mode": ("m", "conv"),
    "pad_mode": ("z", "default"),
    "forw": ("F", ""),
    "bias": ("b", "0"),
    "math_type": ("M", "-1"),
    "in_layout": ("I", ""),
    "fil_layout": ("f", ""),
    "out_layout": ("O", ""),
}
"""Each flag's long name, its letter and its default."""
_INEXPRESSIBLE = {
    "tensor_vect": ("Z", "0"),
    "vector_length": ("L", "1"),
    "in_cast_type": ("U", "-1"),
    "wei_cast_type": ("R", "-1"),
    "out_cast_type": ("T", "-1"),
}
_RUN_CONTROL = {
    **dict(zip(("time", "verify", "iter", "wall", "search", "solution", "printconv", "dump_output"), "tViwsSPo")),
    **dict(zip(("verification_cache", "gpualloc", "pad_val", "in_data", "weights", "in_bias", "dout_data"), "CGrdeaD")),
    **dict(zip(("gpubuffer_check", "init_output_nan", "tuning_policy", "use_hip_graph"), "~N&J")),
}
_DEFAULTS = {name: default for name, (_, default) in (_FLAGS | _INEXPRESSIBLE).items()}
_LETTERS = {name: letter for name, (letter, _) in (_FLAGS | _INEXPRESSIBLE).items()} | _RUN_CONTROL
_NAMES = {spelling: name for name, letter in _LETTERS.items() for spelling in (f"--{name}", f"-{letter}")}
_SHAPING = re.compile("pad|stride|dilat|layout|group|channel|batch|dim|cast|type|trans|_[dhw]$")
"""Parts of the name of a flag that would change the sizes or the types."""


@dataclasses.dataclass(frozen=True)
class _Flags:
    values: dict[str, str]
    unknown: list[str]

    def number(self, name: str, minimum: int = 1) -> int:
        value = integer(f"--{name}", self.values[name])
        at_least(minimum, **{f"--{name}": value})
        return value

    def choice(self, name: str, *choices: str) -> str:
        if (value := self.values[name].lower()) not in choices:
            raise InputError(f"--{name} must be one of {', '.join(choices)}, not {value!r:.40}")
        return value


class Commands(logs.LineReader):
    hints = ("miopendriver", "conv -", "conv  ", "conv\t", "convfp", "convbf", "convint8")

    def calls(self, line: str) -> list[str]:
        """Each is the operation and its flags, after `logged` if MIOpen wrote the line itself."""
        origin = "logged" if "[LogCmd" in line else "typed"
        return [
            # In a table, the next tab ends the command.
            f"{origin} {match[1].lower()} {match[2].split(_TAB)[0] if match[0][0] == _TAB else match[2]}"
            for match in _COMMAND.finditer(line)
            if match[2].strip() or match[1].lower() in _DTYPES
        ]

    def entries(self, call: str, number: int) -> Iterator[Entry]:
        origin, op, *words = call.split()
        if op not in _DTYPES:
            raise LeftOut(f"MIOpenDriver {op:.40}; only {', '.join(_DTYPES)} are read")
        return _command_entries(op, _parse(words), origin == "logged", self.options)


def _parse(words: list[str]) -> _Flags:
    flags = _Flags(dict(_DEFAULTS), [])
    rest = words[::-1]
    while rest:
        word = rest.pop()
        if word.startswith("#") or word in ("1", "2") and not rest:  # A comment, or `2>log`.
            break
        if word not in _NAMES:
            flags.unknown.append(_harmless(word))
            if rest and "=" not in word and not re.match(r"-\D", rest[-1]):
                rest.pop()
        elif rest:
            flags.values[_NAMES[word]] = rest.pop()
        else:
            raise InputError(f"{word} lacks its value")
    return flags


def _harmless(word: str) -> str:
    """The name of an unknown flag. The driver gains flags all the time, and nearly all only steer its run."""
    flag = word.partition("=")[0]
    if flag in _NAMES:
        raise InputError(f"{word!r:.40}: a flag takes its value as the next word")
    if not re.fullmatch(r"--?[A-Za-z][A-Za-z_][\w-]*|-[^\d-]", flag):
        raise InputError(f"{word!r:.40} is no flag of MIOpenDriver's convolution")
    name = flag.lstrip("-").lower()
    if _SHAPING.search(name) or (len(name) > 1 and difflib.get_close_matches(name, _DEFAULTS, 1, 0.75)):
        raise InputError(f"{flag!r:.40} is no known flag of MIOpenDriver, and by its name may change the result")
    return flag[:40]


def _command_entries(op: str, flags: _Flags, logged: bool, options: ReadOptions) -> Iterator[Entry]:
    transposed = flags.choice("mode", "conv", "trans") == "trans"
    conv = _geometry(flags, transposed, logged, options)
    notes = [f"--{name} is ignored" for name in _INEXPRESSIBLE if flags.values[name] != _DEFAULTS[name]]
    notes += [f"the flag {flag} is unknown, and is ignored" for flag in flags.unknown]
    if not all(_groups_fit(flags, array, conv.feature_groups) for array in ("in", "fil", "out")):
        notes.append("a layout with its groups apart from their channels runs with them together")
    if transposed and logged and any(window.input_dilation > 1 for window in conv.windows):
        notes.append("a logged trans line has no output pads, so they are 0")
    if transposed and conv.feature_groups > 1:
        notes.append("a grouped trans kernel is stored with its groups along the output channels")
    directions = options.directions or DIRECTIONS
    if flags.values["forw"]:
        mask = int(flags.choice("forw", *"01234567")) or 7
        directions = tuple(direction for bit, direction in enumerate(DIRECTIONS) if mask >> bit & 1)
    bias = flags.number("bias", 0) > 0
    # Math type 1 forbids TF32, which XLA's default precision allows too.
    exact = flags.choice("math_type", "-1", "0", "1") == "1" and op == "conv"

    def entries(direction: str) -> Iterator[Entry]:
        dtype = _DTYPES[op]
        neighbours = convs.flips(conv) if transposed else ()
        if bias and direction == FORWARD:
            neighbours += (Neighbour("bias", axis=conv.layouts[2].index("C")),)
        transforms = convs.gradient(direction, dtype, options)
        context = Context(transforms=transforms, neighbours=neighbours, precision="highest" if exact else None)
        yield Case(conv, dtype, "int32" if dtype == "int8" else None, context=context)
        yield from (Note("simplified", note) for note in notes)
        if bias and direction == BACKWARD_WEIGHT:
            yield convs.NO_BIAS_GRADIENT

    for direction in directions:
        yield from guarded("", entries(direction))


def _geometry(flags: _Flags, transposed: bool, logged: bool, options: ReadOptions) -> Conv:
    axes = "dhw"[-int(flags.choice("spatial_dim", "2", "3")) :]
    groups = max(1, integer("--group_count", flags.values["group_count"]))
    # MIOpen logs a transposed convolution's output channels for one group.
    outputs = flags.number("out_channels") * (groups if transposed and logged else 1)
    pad_mode = flags.choice("pad_mode", "default", "same", "valid")
    if not any(all(flags.number(f"{name}_{axis}") == 1 for axis in axes) for name in ("dilation", "fil")):
        pad_mode = "default"
    image, kernel, result = (_layout(flags, f"{array}_layout", len(axes), options) for array in ("in", "fil", "out"))
    kernel = convs.kernel_layout(kernel)
    return Conv(
        batch=flags.number("batchsize"),
        in_features=convs.per_group("--in_channels", flags.number("in_channels"), groups),
        out_features=convs.per_group("--out_channels", outputs, groups),
        feature_groups=groups,
        windows=tuple(_window(flags, axis, transposed, pad_mode) for axis in axes),
        layout=(image, kernel.translate(str.maketrans("OI", "IO")) if transposed else kernel, result),
    )


def _window(flags: _Flags, axis: str, transposed: bool, pad_mode: str) -> Window:
    """One axis. MIOpen raises an output size below 1 to 1, which more high padding gives here."""
    size, kernel, stride, dilation = (flags.number(f"{n}_{axis}") for n in ("in", "fil", "conv_stride", "dilation"))
    pad = flags.number(f"pad_{axis}", 0)
    extent = (kernel - 1) * dilation + 1
    if transposed:
        output = (size - 1) * stride + extent - 2 * pad + flags.number(f"trans_output_pad_{axis}", 0)
        return convs.transposed_window(max(output, 1), size, kernel, stride, dilation, pad)
    if pad_mode != "default":
        # Unlike XLA's SAME, this drops the odd element.
        pad = max(kernel - (size % stride or stride), 0) // 2 if pad_mode == "same" else 0
    high = max(pad, extent - size - pad)
    return Window(size=size, kernel=kernel, stride=stride, kernel_dilation=dilation, low=pad, high=high)


def _layout(flags: _Flags, name: str, rank: int, options: ReadOptions) -> str:
    if not flags.values[name]:
        return convs.array_layout(convs.open_layout(options), rank)
    if flags.values[name] in ("NCHWc", "CHWNc"):
        raise LeftOut("a vectorised layout")
    letters = convs.array_layout("NCHW", rank)
    # rocMLIR numbers the spatial axes, and gives the groups an axis.
    layout = flags.values[name].upper().replace("G", "", 1).translate(str.maketrans("012"[:rank], letters[2:]))
    if sorted(layout) != sorted(letters):
        raise InputError(f"--{name} must be an order of {letters}, not {flags.values[name]!r:.40}")
    return layout


def _groups_fit(flags: _Flags, array: str, groups: int) -> bool:
    """Whether the groups lie just outside the channels, as XLA keeps them. A filter's N counts output channels."""
    layout = flags.values[f"{array}_layout"].upper()
    return groups == 1 or "G" not in layout or ("GN" if array == "fil" else "GC") in layout
