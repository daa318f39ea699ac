"""One line of `opsuite accuracy`."""

import dataclasses

from opsuite.ops.accuracy.geometry import Sweep
from opsuite.oracle.measurement import Measurement
from opsuite.program import records
from opsuite.results.outcome import Verdict


@dataclasses.dataclass(frozen=True, kw_only=True)
class Measured:
    """One function, or one derivative, in one dtype."""

    sweep: Sweep
    dtype: str
    result_dtype: str | None = None
    verdict: Verdict
    known: bool = False
    """Of a failure: whether all of it is known or expected."""
    measurement: Measurement | None = None
    """None where nothing ran."""

    def to_json(self) -> records.Json:
        """The sweep's function and the measurement's fields stand among its own."""
        fields = records.encode(dataclasses.replace(self, measurement=None))
        measured = records.encode(self.measurement, whole=True) if self.measurement else {}
        names = {"function": self.sweep.function, "derivative": self.sweep.derivative != "none"}
        return names | fields | {"known": self.known} | measured

    @classmethod
    def from_json(cls, data: object) -> "Measured":
        fields = dict(data) if isinstance(data, dict) else {}
        measured = {name: fields.pop(name) for name in records.hints(Measurement) if name in fields}
        fields.pop("function", None)
        fields.pop("derivative", None)
        return records.decode_record(cls, fields | {"measurement": measured or None}, "accuracy")
