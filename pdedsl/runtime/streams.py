"""Keep compiled libraries off the standard streams, where they would spoil a JSON report."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def silence() -> Iterator[None]:
    with ExitStack() as stack:
        sink = stack.enter_context(open(os.devnull, "wb"))
        for stream in (1, 2):
            stack.callback(os.close, kept := os.dup(stream))
            stack.callback(os.dup2, kept, stream)
            os.dup2(sink.fileno(), stream)
        yield
