"""A cached property for values that may take a pass over the rows."""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Takes no lock. That of Python 3.11 is shared by all instances, so a fit waiting for a
        shared scan would block the very fits that the scan is waiting for."""

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value
