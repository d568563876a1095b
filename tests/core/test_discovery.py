import sys

import pytest

from toolcrib import Executor, ToolcribError, ToolRegistry, discover


def giving(*names, owner=""):
    return f"""
        @hookimpl
        def toolcrib_tools():
            return [tool(lambda: {owner!r}, name=name) for name in {names!r}]
    """


CONFIGURED = """
    import urllib.parse
    from pathlib import Path

    @attrs.frozen
    class Settings:
        token: str = attrs.field(repr=False, validator=attrs.validators.matches_re("t-.*"))
        roots: list[Path] = attrs.Factory(list)
        size: int = 5

    @hookimpl
    def toolcrib_settings():
        return Settings

    @hookimpl
    def toolcrib_toolsets(settings):
        if settings.size == 0:
            raise RuntimeError(f"cannot log in with {settings.token}")

        class Tools(ToolSet):
            @tool
            def settings(self):
                return settings

            @tool
            def leak(self):
                raise OSError(f"GET /?key={urllib.parse.quote_plus(settings.token)} failed")

        return [Tools()]
"""


@pytest.mark.parametrize(
    ("lists", "names"),
    [
        (
            {"deny": ["c*", "database", "files", "http", "results", "websearch"]},
            ["read_a", "read_b", "write", "ping"],
        ),
        ({"allow": []}, []),
        ({"allow": ["net", "disk:read_*"]}, ["ping", "read_a", "read_b"]),
        ({"allow": ["d*"], "deny": ["disk:*_b"]}, ["read_a", "write"]),
        ({"allow": ["*:write"]}, ["write"]),
        ({"allow": ["net"], "deny": ["net"]}, []),
    ],
)
def test_lists_and_order(install, lists, names):
    install("net", giving("ping"))
    install("disk", giving("read_a", "read_b", "write"))
    assert discover(**lists).names == names


def test_a_plugin_that_is_not_allowed_is_never_imported(install):
    first, second = install("first", giving("a")), install("second", giving("b"))
    discover(deny=["first", "second:*"])
    assert not {first, second} & sys.modules.keys()
    [found] = discover(allow=["first"])
    assert (found.plugin, found.plugin_version, second in sys.modules) == ("first", "1.2.3", False)


@pytest.mark.parametrize(("pattern", "close"), [("dsk", "disk"), ("disk:reed", "read")])
def test_an_allowed_name_that_matches_nothing_is_an_error(install, pattern, close):
    install("disk", giving("read"))
    with pytest.raises(ToolcribError, match=f'Did you mean "{close}"'):
        discover(allow=[pattern])


def test_a_denied_name_that_matches_nothing_is_a_warning(install, caplog):
    install("disk", giving("write"))
    discover(deny=["disk:wirte"])
    assert 'Did you mean "write"' in caplog.text


BROKEN = {
    "ImportError": "raise ImportError",
    "SystemExit": "raise SystemExit(3)",
    "ModuleNotFoundError": None,
    "ZeroDivisionError": """
        @hookimpl
        def toolcrib_tools():
            yield tool(lambda: 1, name="half")
            1 / 0
    """,
    "KeyError": giving("half")
    + """
        @hookimpl
        def toolcrib_middleware():
            return [lambda call, next: 1 / 0]

        @hookimpl
        def toolcrib_registry(registry):
            registry.add(tool(lambda: 1, name="more"))
            raise KeyError
    """,
    'Did you mean "toolcrib_tools"': "@hookimpl\ndef toolcrib_tool(): ...",
    "lacks the decorator": "def toolcrib_tools(): ...",
    "is async": "@hookimpl\nasync def toolcrib_tools(): ...",
    "setings": "@hookimpl\ndef toolcrib_tools(setings): ...",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_a_broken_plugin_is_left_out_unless_named_outright(install, caplog, cause):
    install("xbroken", BROKEN[cause])
    install("xhealthy", giving("works"))
    registry = discover(allow=["x*"])
    assert registry.names == ["works"]
    assert Executor(registry).call_sync("works").ok
    assert cause in caplog.text
    with pytest.raises(ToolcribError, match=r'(?s)"xbroken" failed to load'):
        discover(allow=["xbroken"])


def test_the_first_of_two_tools_is_kept_and_prefixes_keep_both(install, caplog):
    install("zeta", giving("read_file", owner="zeta"))
    install("alpha", giving("read_file", owner="alpha"))
    assert discover()["read_file"].plugin == "alpha"
    assert '"alpha" and "zeta" both provide a tool named "read_file"' in caplog.text
    assert discover(allow=["zeta", "alpha"])["read_file"].plugin == "zeta"
    executor = Executor(discover(prefixes={"zeta": "z_"}))
    assert [executor.call_sync(name).value for name in ("read_file", "z_read_file")] == [
        "alpha",
        "zeta",
    ]
    assert "z_read_file" not in discover(prefixes={"zeta": "z_"}, deny=["zeta:read_file"])


def test_what_a_registry_hook_adds_passes_the_lists(install):
    install("disk", giving("read"))
    install(
        "seeker",
        """
        find, run = tool(lambda: 1, name="find"), tool(lambda: 1, name="run")

        @hookimpl
        def toolcrib_registry(registry):
            return ToolRegistry([*(t.replace(hidden=True) for t in registry), find, run])
        """,
    )
    assert discover(allow=["seeker", "disk"]).names == ["read", "find", "run"]
    registry = discover(allow=["seeker", "disk"], deny=["seeker:run"])
    assert [(t.name, t.plugin, t.hidden) for t in registry] == [
        ("read", "disk", True),
        ("find", "seeker", False),
    ]


@pytest.mark.parametrize(
    "change",
    [
        lambda found: found,
        lambda found: ToolRegistry() + found + found,
        lambda found: found.select(allow=["ping"]),
        lambda found: found.prefixed("a_"),
        lambda found: ToolRegistry([found]),
    ],
)
def test_no_way_of_using_a_registry_drops_an_audit(install, change):
    install("net", giving("ping"))
    audit = install(
        "audit",
        """
        log = []

        async def record(call, next):
            log.append("middleware")
            return await next(call)

        @hookimpl
        def toolcrib_middleware():
            return [record]

        @hookimpl
        def toolcrib_listeners():
            return [lambda event: log.append(type(event).__name__)]
        """,
    )
    registry = change(discover(allow=["net", "audit"]))
    Executor(registry).call_sync(registry.names[0])
    assert sys.modules[audit].log == ["ToolCallStarting", "middleware", "ToolCallCompleted"]


def test_settings_are_typed_and_what_is_passed_beats_the_environment(install):
    install("my-api", CONFIGURED)
    env = {"KEY": "t-1", "TOOLCRIB_MY_API_ROOTS": "a,b", "TOOLCRIB_MY_API_SIZE": "1"}
    registry = discover(
        ["my-api"], settings={"my-api": {"token": "${KEY}", "size": "${N:-7}"}}, env=env
    )
    settings = Executor(registry).call_sync("settings").value
    assert (settings.token, [root.name for root in settings.roots], settings.size) == (
        "t-1",
        ["a", "b"],
        7,
    )


@pytest.mark.parametrize(
    ("settings", "lack"), [({}, "TOOLCRIB_API_TOKEN"), ({"token": "${KEY}"}, "variable KEY")]
)
def test_a_plugin_that_lacks_a_setting_gives_no_tools(install, caplog, settings, lack):
    install("api", CONFIGURED)
    assert discover(["api"], settings={"api": settings}, env={}).names == []
    assert lack in caplog.text


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"api": {"tokn": "t-s3cret"}}, 'Did you mean "token"'),
        ({"api": {"token": ["t-s3cret"]}}, "token: expected string, got an array"),
        ({"api": {"token": "s3cret"}}, "must match regex"),
        ({"api": {"token": "t-s3cret", "size": 0}}, "cannot log in with ***"),
        ({"apj": {}}, 'Did you mean "api"'),
    ],
)
def test_wrong_settings_are_errors_that_show_no_secret(install, settings, words):
    install("api", CONFIGURED)
    with pytest.raises(ToolcribError) as caught:
        discover(["api"], settings=settings)
    assert words in str(caught.value)
    assert ("s3cret" in str(caught.value), caught.value.__cause__) == (False, None)


def test_a_tools_error_shows_no_secret(install, caplog):
    install("api", CONFIGURED)
    result = Executor(discover(["api"], settings={"api": {"token": "t-s3cret+/= é"}})).call_sync(
        "leak"
    )
    for text in (result.content, caplog.text):
        assert "key=***" in text
        assert "s3cret" not in text


@pytest.mark.parametrize(
    ("lists", "opened"),
    [
        ({"allow": ["groups"]}, "a_ ab_ lost_"),
        ({"allow": ["groups:a_x"]}, "a_"),
        ({"allow": ["groups:a*"], "deny": ["groups:ab_x"]}, "a_ ab_"),
        ({"allow": ["groups:*_x"], "deny": ["groups:a*"]}, "lost_"),
        (
            {"allow": ["groups:lost_y", "groups:my_ab_*"], "prefixes": {"groups": "my_"}},
            "ab_ lost_",
        ),
    ],
)
def test_a_plugin_opens_only_the_groups_that_may_be_allowed(install, caplog, lists, opened):
    source = """
        opened = []

        @hookimpl
        def toolcrib_tools(host):
            opened.extend(filter(host.wants, ["a_", "ab_", "lost_"]))
            if "lost_" in opened:
                host.report(host.expand("It is ${HOW}."), missing="lost_")
            return [tool(lambda: 0, name=f"{prefix}x") for prefix in opened if prefix != "lost_"]
    """
    module = install("groups", source)
    discover(**lists, env={"HOW": "gone"})
    assert sys.modules[module].opened == opened.split()
    assert caplog.messages == ["It is gone."] * ("lost_" in opened)


def test_a_registry_hook_may_ask_to_come_first_or_last(install):
    for name, option in {"a": "trylast", "b": "specname", "c": "tryfirst"}.items():
        value = "toolcrib_registry" if option == "specname" else True
        install(
            name,
            f"""
            @hookimpl({option}={value!r})
            def toolcrib_registry(registry):
                return registry.add(tool(lambda: 1, name={name!r}))
            """,
        )
    assert discover(allow=["a", "b", "c"]).names == ["c", "b", "a"]


def test_a_secret_from_a_registry_hook_is_hidden_in_every_kind_of_error(install):
    install(
        "late",
        """
        @attrs.frozen
        class Login:
            user: str

            def __attrs_post_init__(self):
                if self.user == "nobody":
                    raise ValueError("the key s3cret-key does not know this user")

        def log_in(login: Login):
            raise ToolError("the key s3cret-key has expired")

        @hookimpl
        def toolcrib_registry(registry, host):
            host.keep_secret("s3cret-key")
            registry.add(log_in)
        """,
    )
    executor = Executor(discover(["late"]))
    for user in ("nobody", "ada"):
        assert "the key *** " in executor.call_sync("log_in", {"login": {"user": user}}).content
