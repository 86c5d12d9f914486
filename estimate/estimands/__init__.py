"""What is asked, each defined once. Every module here is loaded, so a new estimand is only a new file."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
