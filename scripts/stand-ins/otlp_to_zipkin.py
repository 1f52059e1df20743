"""Takes spans over OTLP and posts them to the Zipkin port of the Jaeger in the same container."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.request import Request, urlopen

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

ZIPKIN = "http://127.0.0.1:9411/api/v2/spans"


def tags(attributes: Iterable[Any]) -> dict[str, str]:
    return {pair.key: str(getattr(pair.value, pair.value.WhichOneof("value"))) for pair in attributes}


def to_zipkin(span: Any, resource: dict[str, str]) -> dict[str, object]:
    # Zipkin has no links.
    links = {f"link.{index}": link.trace_id.hex() for index, link in enumerate(span.links)}
    return {
        "traceId": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parentId": span.parent_span_id.hex() or None,
        "name": span.name,
        "timestamp": span.start_time_unix_nano // 1000,
        "duration": max(1, (span.end_time_unix_nano - span.start_time_unix_nano) // 1000),
        "localEndpoint": {"serviceName": resource["service.name"]},
        "tags": tags(span.attributes) | links,
    }


class Bridge:
    def Export(self, request: Any, _context: object) -> object:
        spans = [
            to_zipkin(span, tags(source.resource.attributes))
            for source in request.resource_spans
            for scope in source.scope_spans
            for span in scope.spans
        ]
        urlopen(Request(ZIPKIN, json.dumps(spans).encode(), {"Content-Type": "application/json"}), timeout=5).close()
        return trace_service_pb2.ExportTraceServiceResponse()


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor())
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Bridge(), server)
    server.add_insecure_port("0.0.0.0:4317")
    server.start()
    server.wait_for_termination()
