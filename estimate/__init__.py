"""From data to numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mgraph.estimate.estimators.proxies.completion import principal_angle
    from mgraph.estimate.estimators.proxies.confounders import Confounders

__all__ = ["Confounders", "principal_angle"]


def __getattr__(name: str) -> Any:
    """Importing these takes scikit-learn and SciPy, which most estimates never need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mgraph.estimate.estimators.proxies import completion, confounders

    return getattr(confounders if name == "Confounders" else completion, name)
