"""The default method: many candidates, and the minimum-distance rule to choose among them."""

from scheffe.estimators.fit import Fit
from scheffe.estimators.methods.task import Task


def auto(task: Task) -> list[Fit]:
    if "shape" in task.options:
        from scheffe.estimators.methods.decreasing import decreasing

        return decreasing(task)
    return [task.reference(g) for g, _ in task.groups()]
