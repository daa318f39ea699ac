"""The image filter in NumPy, from the Arm Compute Library's definition. Arrays are int64, as (plane, y, x)."""

import numpy as np

RANGES = {"uint8": (0, 255), "int16": (-32768, 32767)}


def bordered(image: np.ndarray, rows: int, columns: int, border: str, constant: int) -> np.ndarray:
    """The image with a CONSTANT or REPLICATE border of so many rows and columns on each side."""
    _, height, width = image.shape
    y, x = np.arange(-rows, height + rows)[:, None], np.arange(-columns, width + columns)
    nearest = image[:, y.clip(0, height - 1), x.clip(0, width - 1)]
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    return nearest if border == "REPLICATE" else np.where(inside, nearest, constant)


def sums(image: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """The sum under the filter, wherever the whole filter lies on the image."""
    rows, columns = (max(0, size - taps + 1) for size, taps in zip(image.shape[1:], coefficients.shape))
    total = np.zeros((len(image), rows, columns), np.int64)
    for (i, j), coefficient in np.ndenumerate(coefficients):
        total += coefficient * image[:, i : i + rows, j : j + columns]
    return total


def scaled(total: np.ndarray, coefficients: np.ndarray, scale: int, dtype: str) -> np.ndarray:
    """Divides toward zero, and saturates. A scale of 0 stands for the size of the coefficients' sum, or 1."""
    divisor = scale or abs(int(coefficients.sum())) or 1
    return (np.sign(total) * (abs(total) // divisor)).clip(*RANGES[dtype])


def image_filter(
    image: np.ndarray, coefficients: np.ndarray, *, scale: int, border: str, constant: int, dtype: str
) -> np.ndarray:
    """The valid region of the result."""
    if border != "UNDEFINED":
        image = bordered(image, coefficients.shape[0] // 2, coefficients.shape[1] // 2, border, constant)
    return scaled(sums(image, coefficients), coefficients, scale, dtype)
