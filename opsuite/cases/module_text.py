"""What the text of a module shows, to one who has no parser."""

import functools
import re

ALIASING = "tf.aliasing_output"
_DONATIONS = (ALIASING, "jax.buffer_donor", "mhlo.input_output_alias")


def is_donating(text: str) -> bool:
    return any(name in text for name in _DONATIONS)


def traits(text: str) -> list[str]:
    """In words, what it has that may keep it from failing as plain steps."""
    depth = _loop_depth(text)
    has = {
        "a donation": is_donating(text),
        "a loop": depth == 1,
        "a loop in a loop": depth > 1,
        "a branch": re.search(r"stablehlo\.(case|if)\b", text),
        "a custom call": "stablehlo.custom_call" in text,
        "a sharding": re.search(r"(sdy|mhlo)\.sharding|sdy\.manual_computation", text),
        "a layout": "layout_mode" in text,
    }
    return [words for words, is_there in has.items() if is_there]


def _loop_depth(text: str) -> int:
    """MLIR indents what a loop holds."""
    functions = dict(re.findall(r'(?s)func\.func [\w ]*@("[^"]*"|[\w.$]+)(.*?)(?=func\.func |\Z)', text))

    @functools.cache
    def depth_of(name: str) -> int:
        deepest = 0
        around: list[int] = []
        for indent, line in re.findall(r"(?m)^( *)((?:%|(?:func\.)?call ).*)", functions.pop(name, "")):
            around = [outer for outer in around if outer < len(indent)]
            if "stablehlo.while" in line:
                around.append(len(indent))
            called = re.search(r'\bcall @("[^"]*"|[\w.$]+)', line)
            deepest = max(deepest, len(around) + (depth_of(called[1]) if called else 0))
        return deepest

    return depth_of("main")
