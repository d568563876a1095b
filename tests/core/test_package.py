def test_a_program_pays_only_for_what_it_uses(python):
    process = python("""
        import sys

        def report():
            heavy = "asyncio attrs cattrs click httpx jsonschema_rs pluggy pydantic xllamacpp"
            print(*(name for name in heavy.split() if name in sys.modules))

        from toolcrib import ToolRegistry, tool

        @tool
        def add(a: int, b: list[int]) -> int:
            return a

        ToolRegistry([add])["add"].descriptor.schema
        report()

        from toolcrib import discover

        discover()
        report()

        import toolcrib_agent, toolcrib_local
        from toolcrib import Executor

        Executor([add]).schemas("openai-chat")
        report()
    """)
    assert process.stdout.splitlines() == ["", "attrs pluggy", "asyncio attrs pluggy"]


def test_listing_every_plugin_imports_no_client(python):
    databases = '{"a": "a.db", "b": "postgresql://127.0.0.1/b"}'
    process = python(
        *("-X", "importtime", "-m", "toolcrib", "list"),
        TOOLCRIB_DATABASE_DATABASES=databases,
        TOOLCRIB_FINDER_ENABLED="true",
        TOOLCRIB_CELERY_BROKER="redis://127.0.0.1:1",
        TOOLCRIB_CELERY_REMOTE="files",
    )
    assert {"read_file", "http_request", "web_search", "database_query"} < {*process.stdout.split()}
    imported = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    heavy = "asyncio celery httpcore httpx httpx2 numpy opentelemetry psycopg redis sqlite3 Stemmer"
    assert imported & {"click", *heavy.split()} == {"click"}
