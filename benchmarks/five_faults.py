"""A target with five planted faults at once. A session should make five findings of them, or few more."""

import dataclasses
import importlib
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent / "planted"))

FAULTS = ("conv_channel_tail", "conv_group_offset", "dot_corner_tile", "dot_raises", "expand_gradient_axes")
_channel_tail, _group_offset, _corner_tile, _raises, _gradient_axes = map(importlib.import_module, FAULTS)

conv_general_dilated = dataclasses.replace(
    _channel_tail.conv_general_dilated, otherwise=_group_offset.conv_general_dilated
)
dot_general = dataclasses.replace(_raises.dot_general, otherwise=_corner_tile.dot_general)
broadcast_in_dim = _gradient_axes.broadcast_in_dim
