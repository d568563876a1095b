"""Building an operation's tool descriptor, within the limit on a definition's size."""

import json

from toolcrib import Executor, ToolDescriptor, lazy
from toolcrib_openapi._spec.document import JsonObject, as_text
from toolcrib_openapi._spec.endpoints import Endpoint
from toolcrib_openapi._spec.operations import Operation
from toolcrib_openapi._spec.outline import SizedSchema, shorten, write_summarised, write_whole
from toolcrib_openapi._spec.schemas import Schemas

# A definition may have 16,000 characters. The rest is for an instance's prefix and note.
_MAX_SIZE = 15_000
_MAX_DESCRIPTION_LENGTH = 3000
_MAX_LABEL_LENGTH = 200
_MAX_TAGS = 5
# Each of these rewrites a schema in its own way. The other formats are no longer than one of them.
_LONGEST_FORMATS = ("openai-chat", "gemini", "ollama", "mcp")
_SUMMARISED = "Parts of the schema are shortened or summarised. The server checks those."

_IDEMPOTENT = ("GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE", "QUERY")
_DESTRUCTIVE = ("PUT", "PATCH", "DELETE")


def describe(operation: Operation, endpoint: Endpoint, schemas: Schemas) -> ToolDescriptor:
    """Return the descriptor of an operation's tool."""
    root = _arguments_schema(endpoint)
    description = _description(operation)
    budget = _MAX_SIZE - len(json.dumps(description))
    if outline := write_whole(root, schemas, budget):
        descriptor = _descriptor(operation, description, outline)
        # No format doubles the estimated size, so most tools need not be measured.
        if outline.size < budget / 2 or _largest_export(descriptor) <= _MAX_SIZE:
            return descriptor
    while True:
        outline = write_summarised(root, schemas, budget)
        descriptor = _descriptor(operation, f"{description}\n\n{_SUMMARISED}", outline)
        excess = _largest_export(descriptor) / _MAX_SIZE
        if excess <= 1 or outline.size == 0:
            return descriptor
        budget = int(outline.size / excess * 0.95)


def _arguments_schema(endpoint: Endpoint) -> JsonObject:
    inputs = {parameter.argument: parameter for parameter in endpoint.parameters}
    properties = {name: parameter.schema for name, parameter in inputs.items()}
    required = [name for name, parameter in inputs.items() if parameter.is_required]
    if endpoint.body:
        properties["body"] = endpoint.body.schema
        if endpoint.body.is_required:
            required.append("body")
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | {"required": required} if required else schema


def _description(operation: Operation) -> str:
    summary = as_text(operation.fields.get("summary"))
    details = as_text(operation.fields.get("description"))
    texts = [details] if details.startswith(summary) else [summary, details]
    text = shorten("\n\n".join(filter(None, texts)), _MAX_DESCRIPTION_LENGTH)
    route = shorten(operation.path.partition("#")[0], 2 * _MAX_LABEL_LENGTH)
    return f"{text}\n\n{operation.method} {route}".lstrip()


def _descriptor(operation: Operation, description: str, outline: SizedSchema) -> ToolDescriptor:
    """Return the descriptor. It has no output schema: MCP fails a result that breaks one."""
    method = operation.method
    is_deprecated = operation.fields.get("deprecated") is True
    return ToolDescriptor.from_schema(
        operation.name,
        description,
        outline.schema,
        title=shorten(as_text(operation.fields.get("summary")), _MAX_LABEL_LENGTH) or None,
        tags=[shorten(tag, _MAX_LABEL_LENGTH) for tag in operation.tags[:_MAX_TAGS]],
        idempotent=method in _IDEMPOTENT,
        destructive=None if method == "POST" else method in _DESTRUCTIVE,
        deprecated="The API may remove this operation." if is_deprecated else None,
    )


def _largest_export(descriptor: ToolDescriptor) -> int:
    """Return the size of the definition in the format that needs the most characters."""
    executor = Executor([lazy(descriptor, dict)])  # it is never called
    return max(len(json.dumps(executor.schemas(name, strict=True))) for name in _LONGEST_FORMATS)
