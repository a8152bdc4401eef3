"""Ask Trodden which sequence of tools to run, and tell it how the run went."""

from trodden_client._advice import Advice, Option
from trodden_client._agent import AgentRun
from trodden_client._alerts import Alert
from trodden_client._attempt import Step
from trodden_client._client import Trodden
from trodden_client._errors import Refused, TroddenError, Unavailable
from trodden_client._following import Result
from trodden_client._guide import Guidance, Guide
from trodden_client._request import Suggestion
from trodden_client._run import Run

__all__ = [
    "Advice",
    "AgentRun",
    "Alert",
    "Guidance",
    "Guide",
    "Option",
    "Refused",
    "Result",
    "Run",
    "Step",
    "Suggestion",
    "Trodden",
    "TroddenError",
    "Unavailable",
]
