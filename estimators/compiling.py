"""How every loop is compiled: by numba, without the interpreter's lock, and kept on disk."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Loop = TypeVar("Loop", bound=Callable[..., Any])


class _Cache(FunctionCache):
    """numba's own cache first imports all of its compiler, and SciPy, which is a quarter of a fit's start-up.
    Compiled code needs only the runtime, and the compiler imports the rest whenever it does run."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def compiled(signature: Any = None, **options: Any) -> Callable[[Loop], Loop]:
    """Like `njit(nogil=True, cache=True)`. With a signature, the loop is loaded now and takes no other."""

    def decorate(function: Loop) -> Loop:
        dispatcher: Any = njit(nogil=True, **options)(function)
        dispatcher._cache = _Cache(function)
        if signature is not None:
            dispatcher.compile(signature)
            dispatcher.disable_compile()
        return cast(Loop, dispatcher)

    return decorate
