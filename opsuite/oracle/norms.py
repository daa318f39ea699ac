"""The size of an array, or of its errors, as one number or a few."""

import numpy as np

_MASKED = -9e3
_FAR = 100


def sizes(array: np.ndarray) -> np.ndarray:
    """Absolute values, and 0 in place of what is no number."""
    size = abs(array)
    return size if np.isfinite(size.sum()) else np.where(np.isfinite(size), size, 0)


def rms(size: np.ndarray) -> float:
    """Of absolute values, however large or small they are."""
    largest = float(size.max(initial=0))
    if not 0 < largest < np.inf:
        return largest
    flat = size.ravel() if 1e-100 < largest < 1e100 else size.ravel() / largest
    return float(np.sqrt(flat @ flat / flat.size)) * (1 if 1e-100 < largest < 1e100 else largest)


def measures(size: np.ndarray) -> np.ndarray:
    """Of absolute values: their root mean square, that of the worst row, and the largest."""
    largest = float(size.max(initial=0))
    if not 0 < largest < np.inf:
        return np.full(3, largest)
    rows = np.atleast_2d(size / largest)
    squares = np.einsum("...i,...i->...", rows, rows) / rows.shape[-1]
    return largest * np.sqrt([squares.mean(), squares.max(), 1])


def distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """0 between two NaN or equal infinities, and infinite between one of those and anything else."""
    distance = np.asarray(abs(first - second))
    if np.isfinite(distance.sum()):
        return distance
    are_alike = (first == second) | np.isnan(first) & np.isnan(second)
    return np.where(are_alike, 0, np.nan_to_num(distance, nan=np.inf, posinf=np.inf))


def damping(exact: np.ndarray) -> np.ndarray | float:
    """Factors that bring masked elements, such as logits of -1e9, down to the size of the others."""
    if exact.dtype.kind != "f" or not np.nanmin(exact, initial=0) < _MASKED:
        return 1.0
    is_masked = (exact < _MASKED) & np.isfinite(exact)
    usual = rms(sizes(exact[~is_masked]))
    is_far = is_masked & (exact < -_FAR * usual)
    return np.divide(-usual, exact, out=np.ones(exact.shape), where=is_far) if usual else 1.0
