"""The one door for adapters. Beside `rolecall.run`, they import nothing else of ours."""

from rolecall._internal.contract.role_names import RoleNames
from rolecall._internal.errors import RolecallError
from rolecall._internal.intercept.declarations import signature_of
from rolecall._internal.intercept.patches import patched
from rolecall._internal.kit.adapter import Adapter
from rolecall._internal.kit.bindings import Binding
from rolecall._internal.kit.builds import on_build
from rolecall._internal.kit.dropped import discarded_update, dropped_call, unchosen_speaker
from rolecall._internal.kit.hooks import Hook, Original, consumer_scope, tether
from rolecall._internal.kit.task import Task
from rolecall._internal.kit.tools import (
    Results,
    execute_tool,
    given_result,
    is_tool_call,
    note_unexecuted,
    request_tool,
)
from rolecall._internal.kit.unseen import refuse_unseen_start
from rolecall._internal.names import fold
from rolecall._internal.providers.api import Caller, Request
from rolecall._internal.providers.exchange import Call, Offer, Reply
from rolecall._internal.readers import autogen as autogen_data
from rolecall._internal.readers import crewai as crewai_data
from rolecall._internal.readers.build import destination, handoff, numbered
from rolecall._internal.runtime.app_tools.open_calls import OpenCall, TeamCalls
from rolecall._internal.runtime.app_tools.team_calls import team_call
from rolecall._internal.runtime.app_tools.wire import expect_calls, take_result, withdraw_call
from rolecall._internal.runtime.failures import Attempt
from rolecall._internal.runtime.given_texts import fields_of, texts_in
from rolecall._internal.runtime.handoff_span import HandoffSpan, dropped_handoff
from rolecall._internal.runtime.own_code import own_frames
from rolecall._internal.runtime.pauses import run_blocking
from rolecall._internal.runtime.plain.naming import role_name
from rolecall._internal.runtime.scope import Scope, Signals, current, every_tool
from rolecall._internal.runtime.spans import (
    Span,
    StepSpan,
    TeamSpan,
    TurnSpan,
    count_model_call,
    note_listed_tools,
    note_offered_tools,
)
from rolecall._internal.runtime.team_map import HIGHEST_LIMIT, Member, StopWord, TeamMap, lone_agent_map
from rolecall._internal.runtime.team_tools.detect import closure_of, team_tool_names
from rolecall._internal.runtime.tool_span import ToolRefused, ToolRequest, ToolSpan
from rolecall._internal.runtime.typed_input import Review, Typed
from rolecall._internal.samples import schema_of
from rolecall._internal.values import as_text, parse_arguments, plain, reports_error

__all__ = [
    "HIGHEST_LIMIT",
    "Adapter",
    "Attempt",
    "Binding",
    "Call",
    "Caller",
    "HandoffSpan",
    "Hook",
    "Member",
    "Offer",
    "OpenCall",
    "Original",
    "Reply",
    "Request",
    "Results",
    "Review",
    "RoleNames",
    "RolecallError",
    "Scope",
    "Signals",
    "Span",
    "StepSpan",
    "StopWord",
    "Task",
    "TeamCalls",
    "TeamMap",
    "TeamSpan",
    "ToolRefused",
    "ToolRequest",
    "ToolSpan",
    "TurnSpan",
    "Typed",
    "as_text",
    "autogen_data",
    "closure_of",
    "consumer_scope",
    "count_model_call",
    "crewai_data",
    "current",
    "destination",
    "discarded_update",
    "dropped_call",
    "dropped_handoff",
    "every_tool",
    "execute_tool",
    "expect_calls",
    "fields_of",
    "fold",
    "given_result",
    "handoff",
    "is_tool_call",
    "lone_agent_map",
    "note_listed_tools",
    "note_offered_tools",
    "note_unexecuted",
    "numbered",
    "on_build",
    "own_frames",
    "parse_arguments",
    "patched",
    "plain",
    "refuse_unseen_start",
    "reports_error",
    "request_tool",
    "role_name",
    "run_blocking",
    "schema_of",
    "signature_of",
    "take_result",
    "team_call",
    "team_tool_names",
    "tether",
    "texts_in",
    "unchosen_speaker",
    "withdraw_call",
]
