"""How long work tells a front end where it stands."""

from collections.abc import Callable

# The stage's name, units done, and units in all. A total of 0 announces a stage that cannot count.
Progress = Callable[[str, int, int], None]


def no_progress(stage: str, done: int, total: int) -> None:
    """For callers that show nothing."""
