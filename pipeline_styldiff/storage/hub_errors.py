"""Around every call to the Hub: a limit on waiting, and errors with the Hub's reason and advice that fits it."""

import contextlib
import errno
import re
from collections.abc import Iterator
from typing import Any

from huggingface_hub import constants, get_session
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalTokenNotFoundError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from ..checks import causes, first_line, machine_trouble

UPLOAD_PATIENCE = 12  # times the usual wait, since the Hub may work on a commit for a minute
LONGEST_WAIT = 86400  # seconds; people set HF_HUB_ETAG_TIMEOUT to more than a socket takes
STORAGE_FULL = re.compile(r"storage (limit|quota|space|patterns)", re.IGNORECASE)
LOG_IN = "Log in with a valid token: hf auth login. A token in HF_TOKEN comes before that one."
ADVICE_BY_ERROR = {
    GatedRepoError: "Ask for access on its page, and log in: hf auth login.",
    RevisionNotFoundError: "Check the revision.",
    RepositoryNotFoundError: "Check the name. If it is private, log in with a token that may read it: hf auth login.",
    LocalTokenNotFoundError: "Log in with a write token: hf auth login.",
    HFValidationError: "Use a name like user/style.",
    OfflineModeIsEnabled: "Unset HF_HUB_OFFLINE to go online.",
}
ADVICE_BY_STATUS = {
    401: LOG_IN,
    402: "See your plan in the Hub's settings.",
    403: "Check the name, and use a token with the right to do this there: a push needs write access.",
    404: "Check the name.",
    412: "The repository changed meanwhile. Try again.",
    429: "Wait a few minutes, and try again.",
    **dict.fromkeys(range(500, 600), "The Hub is in trouble. Try again later."),
}


def limit_waiting(request: Any) -> None:
    """The client sets no limit on most of its requests, so a Hub that is silent would hang the command."""
    uploading = request.method == "PUT" or "/commit/" in request.url.path
    seconds = min(constants.HF_HUB_ETAG_TIMEOUT * (UPLOAD_PATIENCE if uploading else 1), LONGEST_WAIT)
    limits = request.extensions.get("timeout", {})
    request.extensions["timeout"] = {phase: limit or seconds for phase, limit in limits.items()}


def reason_and_advice(error: BaseException, usual_advice: str) -> tuple[str, str]:
    chain = list(causes(error))
    answers = [cause for cause in chain if isinstance(cause, HfHubHTTPError)]
    reason = next((" ".join(a.server_message.split()) for a in answers if a.server_message), None)
    reason = reason or re.sub(r" ?\(Request ID.*", "", first_line(answers[0] if answers else error))
    if any(getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT) for cause in chain):
        return reason, "Free some space on the disk."
    if any("Timeout" in type(cause).__name__ for cause in chain):
        return (
            "the Hub did not answer in time",
            "Check the network, or raise HF_HUB_ETAG_TIMEOUT and HF_HUB_DOWNLOAD_TIMEOUT.",
        )
    if STORAGE_FULL.search(reason):  # its status is that of a token without the right
        return reason, "Free some storage on the Hub, or get more in its settings."
    fitting = [advice for kind, advice in ADVICE_BY_ERROR.items() if any(isinstance(cause, kind) for cause in chain)]
    fitting += [ADVICE_BY_STATUS.get(answer.response.status_code, "Mend that, and try again.") for answer in answers]
    return reason, fitting[0] if fitting else usual_advice


@contextlib.contextmanager
def asking_hub(what: str, advice: str = "Check the network.") -> Iterator[None]:
    """Reports a failure as `what` and its reason. `advice` is for one that the Hub did not explain."""
    hooks = get_session().event_hooks["request"]
    hooks.append(limit_waiting)
    try:
        yield
    except Exception as error:
        if machine_trouble(error):
            raise
        reason, advice = reason_and_advice(error, advice)
        raise OSError(f"{what} ({reason.rstrip('.')}). {advice}") from error
    finally:
        hooks.remove(limit_waiting)
