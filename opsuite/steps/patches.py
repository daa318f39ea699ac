"""Samples and checksums of a convolution and of its two adjoints.

A sample is a convolution without windows, whose features are those of a patch: one for each input feature and tap.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from opsuite.program.places import NOWHERE, coordinates_of, places_of, strides_of
from opsuite.program.sampling import Sampler
from opsuite.program.streams import PIECE, Box, Factor, Stream, folded, pieces, slices, whole
from opsuite.program.types import Axes, Shape
from opsuite.steps.convolving import Convolver
from opsuite.steps.window import places_read, places_reading

T = TypeVar("T")
INPUT = 0
KERNEL = 1
RESULT = 2
# The checksum of a kernel's gradient holds one feature of an image whole.
_MOST_POSITIONS = 1 << 24


@dataclasses.dataclass(frozen=True)
class Cut:
    """The places of the two operands of a small convolution or adjoint, and of the wanted elements in its result."""

    first: np.ndarray
    second: np.ndarray
    groups: int
    shape: Shape
    picks: np.ndarray


@dataclasses.dataclass(frozen=True)
class Patches:
    convolver: Convolver
    specs: tuple[Axes, Axes, Axes]

    def of_result(self, sampler: Sampler, places: np.ndarray) -> Cut:
        c = self.convolver
        image, feature, *position = self._coordinates(RESULT, places)
        spots, spot_of = np.unique(places_of([image, *position], (c.batch, *c.spatial)), return_inverse=True)
        groups, group_of = np.unique(feature // c.outputs, return_inverse=True)
        members, member_of = np.unique(feature % c.outputs, return_inverse=True)
        sampler.spend(spots.size * groups.size * c.inputs * c.taps)
        images, positions = np.divmod(spots, math.prod(c.spatial))
        starts = self._in_input(*np.ix_(images, groups, np.arange(c.inputs)))
        taps = places_read(c.windows, positions, self._strides(INPUT)[2:]).T
        x = _shifted(starts[..., None], taps[:, None, None]).reshape(spots.size, -1)
        features = np.add.outer(groups * c.outputs, members).ravel()
        terms = sampler.offsets(self._shape(KERNEL), self.specs[KERNEL][1:], features.size)
        w = features[:, None] * self._strides(KERNEL)[0] + terms
        picks = places_of([spot_of, group_of, member_of], (spots.size, groups.size, members.size))
        return Cut(x, w, groups.size, (spots.size, features.size), picks.reshape(places.shape))

    def of_input(self, sampler: Sampler, places: np.ndarray) -> Cut:
        """Of its cotangent, from the result's and the kernel."""
        c = self.convolver
        image, feature, *position = self._coordinates(INPUT, places)
        group = image // c.batch if c.by_batch else feature // c.inputs
        spots, spot_of = np.unique(places_of([image % c.batch, *position], (c.batch, *c.lhs[2:])), return_inverse=True)
        groups, group_of = np.unique(group, return_inverse=True)
        members, member_of = np.unique(feature % c.inputs, return_inverse=True)
        features = np.add.outer(groups * c.outputs, np.arange(c.outputs)).ravel()
        sampler.spend(spots.size * features.size * c.taps)
        images, positions = np.divmod(spots, c.positions)
        of_images, of_features, *of_positions = self._strides(RESULT)
        starts = np.add.outer(images * of_images, features * of_features)
        readers = places_reading(c.windows, positions, of_positions).T
        y = _shifted(starts[..., None], readers[:, None]).reshape(spots.size, -1)
        taps = sampler.offsets(self._shape(KERNEL), self.specs[KERNEL][2:], features.size * members.size)
        of_outputs, of_inputs = self._strides(KERNEL)[:2]
        w = np.add.outer(np.add.outer(features * of_outputs, taps).ravel(), members * of_inputs)
        picks = places_of([spot_of, group_of, member_of], (spots.size, groups.size, members.size))
        return Cut(y, w, groups.size, (spots.size, groups.size * members.size), picks.reshape(places.shape))

    def of_kernel(self, sampler: Sampler, places: np.ndarray) -> Cut:
        """Of its cotangent, from the input and the result's cotangent."""
        c = self.convolver
        feature, *rest = self._coordinates(KERNEL, places)
        groups, group_of = np.unique(feature // c.outputs, return_inverse=True)
        members, member_of = np.unique(feature % c.outputs, return_inverse=True)
        terms, term_of = np.unique(places_of(rest, c.rhs[1:]), return_inverse=True)
        outputs = math.prod(c.spatial)
        sampler.spend(outputs * (c.taps + c.batch * groups.size * terms.size))
        inputs, taps = np.divmod(terms, c.taps)
        starts = self._in_input(*np.ix_(np.arange(c.batch), groups, inputs))
        read = places_read(c.windows, np.arange(outputs), self._strides(INPUT)[2:])[taps].T
        x = _shifted(starts[:, None], read[:, None]).reshape(c.batch * outputs, -1)
        features = np.add.outer(groups * c.outputs, members).ravel()
        of_images, _, *of_positions = self.specs[RESULT]
        spots = sampler.offsets(self._shape(RESULT), [of_images, *of_positions], features.size)
        y = np.add.outer(spots, features * self._strides(RESULT)[1])
        picks = places_of([group_of, member_of, term_of], (groups.size, members.size, terms.size))
        return Cut(x, y, groups.size, (features.size, terms.size), picks.reshape(places.shape))

    def checksum_of_result(self, box: Box, weights: Sequence[Factor], x: Stream, w: Stream) -> int:
        c = self.convolver
        images, features, *positions = self._canonical(RESULT, box)
        of_images, of_features, *of_positions = self._canonical(RESULT, weights)
        spans = [window.inputs_of(span) for window, span in zip(c.windows, positions)]
        readers = [window.readers(span, weight) for window, span, weight in zip(c.windows, positions, of_positions)]
        total = 0
        for group, own in _by_group(features, c.outputs):
            image, feature = self._corner(group)
            read = [_moved(images, image), _moved(range(c.inputs), feature), *spans]
            patch = self._folded(INPUT, x, read, [_from(of_images, -image), None, *readers])
            kernel = self._folded(KERNEL, w, [own, *whole(c.rhs[1:])], [of_features, *[None] * len(c.rhs[1:])])
            total += int((patch * kernel).sum())
        return total

    def checksum_of_input(self, box: Box, weights: Sequence[Factor], y: Stream, w: Stream) -> int:
        c = self.convolver
        images, features, *positions = self._canonical(INPUT, box)
        of_images, of_features, *of_positions = self._canonical(INPUT, weights)
        spans = [window.outputs_of(span) for window, span in zip(c.windows, positions)]
        reads = [window.reads(span, weight) for window, span, weight in zip(c.windows, positions, of_positions)]
        total = 0
        groups = _by_group(images, c.batch) if c.by_batch else _by_group(features, c.inputs)
        for group, own in groups:
            image, feature = self._corner(group)
            outputs = _moved(range(c.outputs), group * c.outputs)
            read = [_moved(own if c.by_batch else images, -image), outputs, *spans]
            patch = self._folded(RESULT, y, read, [_from(of_images, image), None, *reads])
            read = [outputs, _moved(features if c.by_batch else own, -feature), *whole(c.rhs[2:])]
            kernel = self._folded(KERNEL, w, read, [None, _from(of_features, feature), *[None] * len(spans)])
            total += int((patch.swapaxes(0, 1) * kernel).sum())
        return total

    def checksum_of_kernel(self, box: Box, weights: Sequence[Factor], x: Stream, y: Stream) -> int | None:
        c = self.convolver
        if max(c.positions, math.prod(c.spatial)) > _MOST_POSITIONS:
            return None
        features, inputs, *taps = self._canonical(KERNEL, box)
        of_features, of_inputs, *of_taps = self._canonical(KERNEL, weights)
        kernel = np.zeros((1, 1, *c.rhs[2:]), np.int64)
        along = [weight(span).ravel() for span, weight in zip(taps, of_taps)]
        kernel[slices((range(1), range(1), *taps))] = math.prod(np.ix_(*along))
        kept = [None] * len(taps)
        total = 0
        for group, own in _by_group(features, c.outputs):
            image, feature = self._corner(group)
            for (images,) in pieces(whole((c.batch,)), max(1, PIECE // c.positions)):
                read = [_moved(images, image), _moved(inputs, feature), *whole(c.lhs[2:])]
                thin = self._folded(INPUT, x, read, [None, _from(of_inputs, -feature), *kept])
                cotangent = self._folded(RESULT, y, [images, own, *whole(c.spatial)], [None, of_features, *kept])
                convolved = Convolver(thin.shape, kernel.shape, c.windows, 1, 1).forward(thin, kernel)
                total += int((convolved * cotangent).sum())
        return total

    def _canonical(self, array: int, along_axes: Sequence[T]) -> list[T]:
        return [along_axes[axis] for axis in self.specs[array]]

    def _as_stored(self, array: int, canonical: Sequence[T]) -> tuple[T, ...]:
        return tuple(canonical[self.specs[array].index(axis)] for axis in range(len(canonical)))

    def _shape(self, array: int) -> Shape:
        c = self.convolver
        return self._as_stored(array, (c.lhs, c.rhs, (c.batch, c.rhs[0], *c.spatial))[array])

    def _strides(self, array: int) -> list[int]:
        return self._canonical(array, strides_of(self._shape(array)))

    def _coordinates(self, array: int, places: np.ndarray) -> list[np.ndarray]:
        return self._canonical(array, coordinates_of(places.ravel(), self._shape(array)))

    def _corner(self, group: int) -> tuple[int, int]:
        """The image and the feature at which a group's part of the input starts."""
        c = self.convolver
        return (group * c.batch, 0) if c.by_batch else (0, group * c.inputs)

    def _in_input(self, image: np.ndarray, group: np.ndarray, feature: np.ndarray) -> np.ndarray:
        """The place at which this feature of this image of a group starts."""
        of_images, of_features = self._strides(INPUT)[:2]
        next_image, next_feature = self._corner(1)
        return (image + group * next_image) * of_images + (feature + group * next_feature) * of_features

    def _folded(self, array: int, stream: Stream, box: Sequence[range], factors: Sequence[Factor | None]) -> np.ndarray:
        """With all axes in the canonical order."""
        result = folded(stream, self._as_stored(array, box), self._as_stored(array, factors))
        return result.transpose(self.specs[array])


def _shifted(starts: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.where(places == NOWHERE, NOWHERE, starts + places)


def _by_group(span: range, size: int) -> Iterator[tuple[int, range]]:
    """Each group of so many indices that the span meets, with its part of the span."""
    for group in range(span[0] // size, span[-1] // size + 1):
        yield group, range(max(span.start, group * size), min(span.stop, (group + 1) * size))


def _moved(span: range, by: int) -> range:
    return range(span.start + by, span.stop + by)


def _from(weights: Factor, start: int) -> Factor:
    return lambda span: weights(_moved(span, start))
