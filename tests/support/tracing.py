"""The real OpenTelemetry SDK. A process can have one provider, so all tests share this."""

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

_exporters = []


def recorded():
    """An exporter with no spans in it yet."""
    if not _exporters:
        _exporters.append(InMemorySpanExporter())
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(_exporters[0]))
        trace.set_tracer_provider(provider)
    _exporters[0].clear()
    return _exporters[0]
