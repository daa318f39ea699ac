"""The sweep of a function: its features, its corners and its record."""

from opsuite.ops.accuracy.functions import SWEPT
from opsuite.ops.accuracy.geometry import Sweep
from opsuite.ops.accuracy.regions import REGIONS
from opsuite.ops.base import Example, Operator
from opsuite.program.features import Feature
from opsuite.steps.allowances import HIGHEST, Accuracy

FEATURES = (
    Feature("elementwise", "The function.", lambda s: s.function, str, tuple(SWEPT)),
    Feature("slope", "Its derivative is judged.", lambda s: s.derivative != "none", otherwise="Its value is judged."),
    Feature(
        "second_operand",
        "The derivative is taken in the second operand.",
        lambda s: s.operand == 1,
        otherwise="The derivative is taken in the first operand.",
    ),
    Feature("two_operands", "The function has two operands.", lambda s: s.swept.arity == 2),
    Feature(
        "highest_accuracy",
        "A function is asked for its highest accuracy.",
        lambda s: s.accuracy == HIGHEST,
        otherwise="The highest accuracy is not asked for.",
    ),
    Feature("tolerance", "A function is asked to keep to a tolerance.", lambda s: s.accuracy.mode == "tolerance"),
    # It depends on the dtype, and so comes from `Sweep.typed_features`.
    Feature("region", "The region of the arguments.", lambda s: None, str, REGIONS),
)


def _examples() -> dict[str, Example]:
    return {
        "slope": Sweep(function="log", derivative="both", arguments="0.001 0.75 3 1e20"),
        "second_operand": Sweep(function="div", derivative="both", operand=1, arguments="1,3 -7,0.1"),
        "two_operands": Sweep(function="atan2", arguments="1,3 -7,0.1 0,-1 -0,-1"),
        "highest_accuracy": Sweep(function="exp", accuracy=HIGHEST, arguments="-80 -0.001 0.75 80"),
        "tolerance": Sweep(function="sqrt", accuracy=Accuracy("tolerance", ulps=8), arguments="0.001 0.75 3 1e20"),
    }


OPERATOR = Operator(
    geometry=Sweep,
    features=FEATURES,
    examples=_examples,
    share=14,
    functions=tuple(SWEPT),
    contexts=(),
)
