"""Checks models, judges logs, runs systems whose roles are played in Python, and tests agents against their roles."""

from ._checks import CheckReport, Finding, MonitorReport, Result, check, monitor
from ._command import Error
from ._conversation import Agent, Conversation, Message, OutOfProtocol
from ._rehearsal import Coverage, RehearsalFailure, Stage
from ._replay import Replay
from ._system import RunReport, System

__all__ = [
    "Agent",
    "CheckReport",
    "Conversation",
    "Coverage",
    "Error",
    "Finding",
    "Message",
    "MonitorReport",
    "OutOfProtocol",
    "RehearsalFailure",
    "Replay",
    "Result",
    "RunReport",
    "Stage",
    "System",
    "check",
    "monitor",
]
