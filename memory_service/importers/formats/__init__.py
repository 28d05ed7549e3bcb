"""One module for each format that can be imported.

To add a format, add a module here with a subclass of `JsonReader` or `TextReader` (`readers.py`).
It is found by itself. `mem0.py` is a short example, and `librechat.py` one with conversations.
"""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from memory_service.importers.readers import Reader


@cache
def all_readers() -> list[type[Reader]]:
    """List the readers in this package, in the order in which they are asked."""
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    found = (
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Reader)
        and value.__module__ == module.__name__
    )
    return sorted(found, key=lambda reader: reader.last_resort)
