"""Who holds or awaits a device, as people read it."""

import contextlib
import getpass
import os
import socket
from functools import cache

from opfarm_proto.v1.pool_pb2 import Holder

# Of GitLab, Jenkins, Buildkite, CircleCI, Azure Pipelines and Slurm, after our own.
_JOB_VARIABLES = (
    *("OPFARM_JOB", "CI_JOB_URL", "BUILD_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_BUILDURI"),
    *("CI_JOB_ID", "BUILD_TAG", "SLURM_JOB_ID"),
)
_LONGEST_TEXT = 200


def this_process() -> Holder:
    job = next(filter(None, map(os.environ.get, _JOB_VARIABLES)), "")
    if not job and (run := os.environ.get("GITHUB_RUN_ID")):
        site, repository = os.environ.get("GITHUB_SERVER_URL", ""), os.environ.get("GITHUB_REPOSITORY", "")
        job = f"{site}/{repository}/actions/runs/{run} {os.environ.get('GITHUB_JOB', '')}".strip("/ ")
    return Holder(user=printable(_user()), host=printable(socket.gethostname()), job=printable(job), pid=os.getpid())


def describe_holder(holder: Holder) -> str:
    job = f" ({printable(holder.job)})" if holder.job else ""
    return f"{printable(holder.user) or 'someone'}@{printable(holder.host) or 'somewhere'}{job}"


def printable(text: str) -> str:
    """Short and with no control characters, since it will be shown on other people's terminals."""
    return "".join(character if character.isprintable() else "?" for character in text[:_LONGEST_TEXT])


@cache
def _user() -> str:
    with contextlib.suppress(KeyError, OSError):  # A container's user often has no name.
        return getpass.getuser()
    return ""
