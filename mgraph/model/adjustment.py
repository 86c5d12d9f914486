"""The plan for an effect whose confounder is seen only through proxies."""

from typing import NamedTuple

from mgraph.errors import NoEstimateError
from mgraph.model.nodes import Node
from mgraph.model.query import Query


class Adjustment(NamedTuple):
    """The sum over hidden U and covariates Z of E[Y | T, U, Z, G, R = 0] P(U, Z | G), in subgroups G."""

    query: Query
    hidden: tuple[str, ...]
    proxies: tuple[str, ...]  # the nodes that may stand in for those
    covariates: tuple[Node, ...]
    direct: tuple[Node, ...]  # the covariates and subgroups that affect a proxy directly
    selected: tuple[Node, ...]  # the indicators that the outcome's term holds at 0
    # Rows with every covariate stand for all: as they are where the indicators `population` are 0, or once
    # they are weighted for the `causes` of their gaps.
    population: tuple[Node, ...] = ()
    causes: tuple[Node, ...] = ()

    @property
    def nodes(self) -> list[Node]:
        of, given, do = self.query.target
        return list(dict.fromkeys(of + do + given + self.covariates + self.selected + self.population))

    def refusal(self, cause: str) -> NoEstimateError:
        return refusal(self.query, cause)


def refusal(query: Query, cause: str) -> NoEstimateError:
    return NoEstimateError(f"{query} cannot be estimated from proxies: {cause}.")
