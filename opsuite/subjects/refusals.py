"""The one table of exceptions that are a clean refusal, and so no finding."""

import contextlib
import re
import traceback
from collections.abc import Iterator, Sequence

# (exception type, message), both regular expressions.
_REFUSALS = (
    ("NotImplementedError", ""),
    ("ShardingTypeError", ""),
    (".*RuntimeError", r"\bUNIMPLEMENTED\b"),
    # A custom call that is another backend's, or whose library is not loaded.
    (".*RuntimeError", r"No FFI handler registered for|No registered implementation for (untyped |FFI )?custom call"),
    (".*RuntimeError", r"Custom call target \S+ is not implemented"),
    (".*RuntimeError", r"(?i)unsupported (dot )?(precision )?algorithm|algorithm .*not supported"),
    (".*RuntimeError", r"(?i)(unsupported|unknown|unhandled) (primitive|element|data|operand) ?type"),
    (".*RuntimeError", r"(?i)can't lower one or more integer convolutions|Unimplemented convolution"),
    ("ValueError", r"The precision '\w+' is not supported"),
    ("ValueError", r"Precision argument must be"),
    ("ValueError", r"The dot algorithm '\w+' (only supports|does not support|requires)"),
    ("ValueError", r"Only the lapack implementation is supported on CPU"),
    # JAX has no rule for these gradients, and says so.
    ("ValueError", r"Linearization failed|Only interpret mode is supported"),
    ("TypeError", r"can't apply forward-mode autodiff \(jvp\) to a custom_vjp"),
    ("ValueError", r"(Pure|IO) callbacks do not support JVP|cannot be differentiated"),
    (".*RuntimeError", r"_ffi only supports .* element types"),
    # A backend may refuse a tolerance that it cannot keep.
    (".*(Runtime|Value)Error", r"(?i)(result|requested)[_ ]?accuracy|requested tolerance"),
    # Two fp8 types of one layout have no order, so JAX cannot say which a dot should compute in.
    ("TypeError", r"dot_general argument type error: float8"),
    ("TypeError", r"Support for narrow-width integers is platform-dependent"),
    ("TypeError", r"logical reduction requires operand dtype bool or int, got u?int[24]\b"),
    # What JAX does not hand to cuDNN's attention.
    ("RuntimeError", r"cuDNN is not detected"),
    ("ValueError", r"cuDNN doesn't support right window|Bias must have same seq length|Unsupported dtype for inputs"),
    (".*Error", r"Sharding on (bias )?(sequence|head) dim is not allowed|and (value|bias) should have same sharding"),
    # What older releases did not have yet.
    ("TypeError", r"broadcast_dimensions must be strictly increasing|instance of `DeviceLocalLayout`"),
    (".*RuntimeError", r"[su]4 is currently only supported in"),
    ("TypePromotionError", r"no available implicit dtype promotion path"),
)
# cuDNN's own checks. JAX documents that its attention takes only some shapes, and raises on the others.
_OF_SOME_SIZES = (
    (".*RuntimeError", r"(?is)((only|not) support|unsupported).*cuda_dnn\.cc.*validate\(\)"),
    (".*RuntimeError", r"No valid engine configs for Matmul_\w*(EXP|Exp)"),
)
_ABSENT = (
    ("AttributeError", r"module '[\w.]+' has no attribute|was removed in JAX"),
    ("(Import|ModuleNotFound)Error", ""),
    ("TypeError", r"got an unexpected keyword argument"),
)
COMPLETE_SINCE = (0, 10, 2)
"""This JAX has every name and keyword that a case's script uses. What a later one lacks has moved."""


def _matches(error: BaseException, rules: Sequence[tuple[str, str]]) -> bool:
    names = [kind.__name__ for kind in type(error).__mro__]
    return any(re.search(text, str(error)) and any(re.fullmatch(kind, n) for n in names) for kind, text in rules)


def is_refusal(error: BaseException, more: Sequence[str] = ()) -> bool:
    declared = any(re.search(text, f"{type(error).__name__}: {error}") for text in more)
    return declared or _matches(error, _REFUSALS) or depends_on_sizes(error)


def depends_on_sizes(error: BaseException) -> bool:
    """Whether it is a refusal that may rightly come at some sizes and not at others."""
    return _matches(error, _OF_SOME_SIZES)


def is_absence(error: BaseException) -> bool:
    """Whether it says that a module, a name or a keyword does not exist."""
    return _matches(error, _ABSENT)


@contextlib.contextmanager
def blaming_only_xla() -> Iterator[None]:
    """Around opsuite's own code that hands XLA a module. What that code itself raises is no finding."""
    try:
        yield
    except (RuntimeError, MemoryError):
        raise
    except Exception as error:
        # A C++ exception of the compiler has other types, and a call with arguments that have changed is a TypeError.
        functions = [frame.name for frame in traceback.extract_tb(error.__traceback__)]
        if "backend_compile_and_load" in functions and not isinstance(error, TypeError):
            raise
        cause = f"{type(error).__name__}: {error}"
        raise NotImplementedError(f"opsuite cannot run a module's text with this JAX ({cause:.200})") from error
