"""The one table of exceptions that are a clean refusal, and so no finding."""

import re
from collections.abc import Sequence

# (exception type, message), both regular expressions.
_ANYWHERE = (
    ("NotImplementedError", ""),
    ("ShardingTypeError", ""),
    (".*RuntimeError", r"\bUNIMPLEMENTED\b"),
    (".*RuntimeError", r"(?i)unsupported (dot )?(precision )?algorithm|algorithm .*not supported"),
    (".*RuntimeError", r"(?i)(unsupported|unknown|unhandled) (primitive|element|data|operand) ?type"),
    (".*RuntimeError", r"(?i)can't lower one or more integer convolutions|Unimplemented convolution"),
    ("ValueError", r"The precision '\w+' is not supported"),
    ("ValueError", r"Precision argument must be"),
    ("ValueError", r"The dot algorithm '\w+' (only supports|does not support|requires)"),
    # JAX has no rule for these gradients, and says so.
    ("ValueError", r"Linearization failed|Only interpret mode is supported"),
    ("TypeError", r"can't apply forward-mode autodiff \(jvp\) to a custom_vjp"),
    # Two fp8 types of one layout have no order, so JAX cannot say which a dot should compute in.
    ("TypeError", r"dot_general argument type error: float8"),
    # What older releases did not have yet.
    ("TypeError", r"broadcast_dimensions must be strictly increasing|instance of `DeviceLocalLayout`"),
    (".*RuntimeError", r"[su]4 is currently only supported in"),
    ("TypePromotionError", r"no available implicit dtype promotion path"),
)
# What the installed JAX, or the target's signature, lacks. Deeper in, the same words are a fault.
_AT_THE_CALL = (
    ("AttributeError", r"module '[\w.]+' has no attribute|was removed in JAX"),
    ("(Import|ModuleNotFound)Error", ""),
    ("TypeError", r"got an unexpected keyword argument"),
)


def is_refusal(error: BaseException, at_the_call: bool, more: Sequence[str] = ()) -> bool:
    names, message = [kind.__name__ for kind in type(error).__mro__], str(error)
    rules = (*_ANYWHERE, *(_AT_THE_CALL if at_the_call else ()))
    if any(re.search(text, message) and any(re.fullmatch(kind, name) for name in names) for kind, text in rules):
        return True
    return any(re.search(pattern, f"{names[0]}: {message}") for pattern in more)
