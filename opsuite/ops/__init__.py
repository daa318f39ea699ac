"""The operators. Each folder holds a geometry, its NumPy reference and the steps that it lowers to."""

from opsuite.ops.base import Geometry
from opsuite.ops.conv.geometry import Conv
from opsuite.ops.depthwise.geometry import Depthwise
from opsuite.ops.dot.geometry import Dot
from opsuite.ops.expand.geometry import Expand
from opsuite.ops.gemm.geometry import Gemm
from opsuite.ops.image_filter.geometry import ImageFilter
from opsuite.ops.tiled_expand.geometry import TiledExpand

OPERATORS: dict[str, type[Geometry]] = {
    geometry.op: geometry
    for geometry in (
        Conv,
        Dot,
        Expand,
        Gemm,
        Depthwise,
        ImageFilter,
        TiledExpand,
    )
}
