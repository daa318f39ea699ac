"""The logarithm of the gamma function and its derivative in `np.longdouble`, which SciPy does not take.

Each shifts its argument up until Stirling's series is enough, and reflects a negative one.
"""

import numpy as np

_SHIFT = 12
# The Bernoulli numbers B2, B4, and so on.
_BERNOULLI = ((1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6), (-3617, 510), (43867, 798))
_PI = 4 * np.arctan(np.longdouble(1))


def log_gamma(x: np.ndarray) -> np.ndarray:
    z = _shifted(x)
    product = np.ones_like(x)
    for factor in _skipped(x):
        product = product * np.where(np.isinf(factor), 1, factor)
    series = sum(np.longdouble(a) / (b * 2 * k * (2 * k - 1)) / z ** (2 * k - 1) for k, (a, b) in _terms())
    positive = (z - 0.5) * np.log(z) - z + np.log(2 * _PI) / 2 + series - np.log(product)
    reflected = np.log(_PI / abs(np.sin(_PI * (x - np.round(x))))) - positive
    return np.where(np.isinf(x), np.inf, np.where(x < 0, reflected, positive))


def digamma(x: np.ndarray) -> np.ndarray:
    z = _shifted(x)
    series = sum(np.longdouble(a) / (b * 2 * k) / z ** (2 * k) for k, (a, b) in _terms())
    positive = np.log(z) - 0.5 / z - series - sum(1 / term for term in _skipped(x))
    return np.where(x < 0, positive - _PI / np.tan(_PI * (x - np.round(x))), positive)


def _terms() -> enumerate[tuple[int, int]]:
    return enumerate(_BERNOULLI, 1)


def _mirrored(x: np.ndarray) -> np.ndarray:
    return np.where(x < 0, 1 - x, x)


def _shifted(x: np.ndarray) -> np.ndarray:
    positive = _mirrored(x)
    return np.where(positive < _SHIFT, positive + _SHIFT, positive)


def _skipped(x: np.ndarray) -> list[np.ndarray]:
    """The arguments that the shift passes over. They are infinite where there is none."""
    positive = _mirrored(x)
    return [np.where(positive < _SHIFT, positive + step, np.inf) for step in range(_SHIFT)]
