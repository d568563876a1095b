"""An agent: a language model that calls tools until it has an answer."""

from toolcrib_agent._agent import Agent, Run
from toolcrib_agent._events import RunEnded, RunStarting, TurnCompleted, TurnStarting
from toolcrib_agent._messages import Message, Usage
from toolcrib_agent._model import Model, ModelError, ModelRequest
from toolcrib_agent._openai_chat import OpenAIChat

__all__ = [
    "Agent",
    "Message",
    "Model",
    "ModelError",
    "ModelRequest",
    "OpenAIChat",
    "Run",
    "RunEnded",
    "RunStarting",
    "TurnCompleted",
    "TurnStarting",
    "Usage",
]
