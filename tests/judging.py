"""Judges cases in the test's own process."""

import types

from opsuite.device.server import Server
from opsuite.protocol.requests import Check, Lower, WriteScript
from opsuite.protocol.settings import Settings
from opsuite.protocol.target import Target

_HERE = Target("here", "object")


class Here:
    """A subject: JAX, a target by its name, or one made of these members."""

    def __init__(self, name=None, settings=None, **members):
        self.server = Server(settings or Settings())
        self.target = Target.named(str(name)) if name else None
        if members:
            self.target = _HERE
            self.server.hold(_HERE, types.SimpleNamespace(**members))
        self.subject = self.server.subject(self.target)

    def judge(self, case, **fields):
        return self.server.answer(Check(case, target=self.target, **fields))

    def modules(self, case):
        return self.server.answer(Lower(case, target=self.target))

    def script(self, case, outcome):
        return self.server.answer(WriteScript(case, outcome, target=self.target))
