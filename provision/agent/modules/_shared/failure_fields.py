"""The fields of a failed result, which playbooks test in `failed_when` and `until`."""

import contextlib
import errno
from typing import Callable, Iterator

from provision.agent.failure import Appeared, Failure, explain
from provision.agent.protocol import Result


@contextlib.contextmanager
def adding_to_failures(fields: Callable[[], Result]) -> Iterator[None]:
    """A failure's own fields win."""
    try:
        try:
            yield
        except OSError as error:
            if error.errno == errno.ESTALE or isinstance(error, Appeared):
                raise  # the module is started again
            raise Failure(explain(error)) from None
    except Failure as failure:
        with contextlib.suppress(OSError, Failure):
            failure.fields = {**fields(), **failure.fields}
        raise
