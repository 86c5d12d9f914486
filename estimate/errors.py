"""How the back end says that it cannot do something."""

from collections.abc import Sequence

from mgraph.model.nodes import Node


class Unsupported(Exception):
    """One method does not suit this formula or these data, though another may.

    The message is a clause that gives the cause. `nodes` are the continuous variables in the way, if any.
    """

    def __init__(self, cause: str, nodes: Sequence[Node] = ()) -> None:
        super().__init__(cause)
        self.nodes = tuple(nodes)


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first few of these phrases, for a message."""
    return "; ".join(names[:most]) + (f"; and {len(names) - most:,} more" if len(names) > most else "")
