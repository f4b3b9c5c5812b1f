"""What a caller is told when its request raises."""

import logging

from opfarm_proto.errors import INNER, Error

logger = logging.getLogger(__name__)


def as_error(exception: Exception) -> Error:
    if isinstance(exception, Error):
        return exception
    logger.error("a request failed unexpectedly", exc_info=exception)
    return Error(f"internal error in the server: {exception!r}", INNER)
