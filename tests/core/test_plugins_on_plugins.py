"""Plugins that require other plugins, and plugins that add hooks."""

import itertools
import sys
import textwrap

import pytest

from toolcrib import Executor, NeedsSettingsError, ToolcribError, discover, hookimpl, hookspec
from toolcrib.testing import assemble


def plugin(name, *extras, requires=None):
    """Return the source of a plugin that has one tool."""
    lines = [f"toolcrib_toolsets = hookimpl(lambda: [tool(lambda: 0, name={name!r})])"]
    if requires is not None:
        lines.append(f"toolcrib_requires = hookimpl(lambda: {requires!r})")
    return "\n".join([*lines, *map(textwrap.dedent, extras)])


NEEDS_A_KEY = """
    @attrs.frozen
    class Settings:
        key: str = attrs.field(repr=False)

    toolcrib_settings = hookimpl(lambda: Settings)
"""
FAULTS = {
    "import": "1 / 0",
    "misspelt hook": "toolcrib_tols = hookimpl(lambda: None)",
    "settings": NEEDS_A_KEY,
    "tools": "toolcrib_tools = hookimpl(lambda: 1 / 0)",
    "listeners": "toolcrib_listeners = hookimpl(lambda: 1 / 0)",
    "registry": "toolcrib_registry = hookimpl(lambda: 1 / 0)",
}


@pytest.mark.parametrize("order", list(itertools.permutations("abc")), ids="".join)
def test_requirements_may_come_in_any_order_and_form_a_cycle(install, order):
    install("a", plugin("a", requires=["b"]))
    install("b", plugin("b", requires="c"))
    install("c", plugin("c", requires=("a", "c")))
    assert discover(order).names == list(order)


@pytest.mark.parametrize("stage", FAULTS)
@pytest.mark.parametrize("base", ["xa", "xz"])
def test_a_failure_at_any_stage_reaches_every_dependent(install, caplog, base, stage):
    install(base, plugin("base", FAULTS[stage], requires=["xtop"]))
    install("xmid", plugin("mid", "toolcrib_listeners = hookimpl(lambda: print)", requires=[base]))
    install("xtop", plugin("top", requires=["xmid"]))
    install("xfree", plugin("free"))
    executor = Executor(discover(["x*"]))
    assert executor.registry.names == ["free"]
    assert not executor.handlers()
    cause = 'needs the setting "key"' if stage == "settings" else "failed to load"
    assert f'"xmid" failed to load: It requires the plugin "{base}", which {cause}' in caplog.text
    assert '"xtop" failed to load: It requires the plugin "xmid"' in caplog.text


@pytest.mark.parametrize("lists", [(["top"], []), (["top", "base"], ["base"])])
def test_a_requirement_never_widens_the_lists(install, lists):
    base = install("base", plugin("base"))
    install("top", plugin("top", requires=["base"]))
    with pytest.raises(ToolcribError, match='requires the plugin "base", which is not allowed'):
        discover(*lists)
    assert base not in sys.modules


@pytest.mark.parametrize(
    ("requires", "words"),
    [
        (["zzz"], '"zzz", which is not installed. To install it'),
        (["fiels"], 'mean "files"'),
        (3, "must return the names of plugins"),
        ([""], "must return the names of plugins"),
    ],
)
def test_a_wrong_requirement_is_named(install, requires, words):
    install("top", plugin("top", requires=requires))
    with pytest.raises(ToolcribError, match=words):
        discover(["top"])


def test_an_instance_satisfies_a_requirement(install):
    install("base", plugin("base", NEEDS_A_KEY))
    install("top", plugin("top", requires=["base"]))
    settings = {"one": {"use": "base"}, "two": {"use": "base", "key": "k"}}
    assert discover(["top", "base", "one", "two"], settings=settings).names == ["top", "two_base"]
    with pytest.raises(ToolcribError, match='"base", and "one" needs the setting "key"'):
        discover(["top", "one"], settings=settings)


HUB = """
    class Hooks:
        @hookspec
        def toolcrib_hub_words(self, topic, loud=False): ...

        @hookspec(firstresult=True)
        def toolcrib_hub_best(self): ...

    toolcrib_addhooks = hookimpl(lambda: Hooks)

    @hookimpl
    def toolcrib_tools(host):
        at_start = host.hook.toolcrib_hub_words(topic="start")
        yield tool(lambda: at_start, name="at_start")
        yield tool(lambda: host.hook.toolcrib_hub_words("call", loud=True), name="now")
        yield tool(lambda: host.hook.toolcrib_hub_best(), name="best")
"""


def saying(word, options=""):
    return f"""
        @hookimpl({options})
        def toolcrib_hub_words():
            return {word!r}

        @hookimpl({options})
        def toolcrib_hub_best():
            return {word!r}
    """


def call(registry, name):
    return Executor(registry).call_sync(name)


@pytest.mark.parametrize("order", list(itertools.permutations(["hub", "a", "b"])), ids=" ".join)
def test_implementations_answer_in_the_order_of_the_plugins(install, order):
    install("hub", HUB)
    for name in ("a", "b", "unwanted"):
        install(name, saying(name))
    registry = discover(order)
    words = [name for name in order if name != "hub"]
    assert [call(registry, name).value for name in registry.names] == [words, words, words[0]]


def test_an_implementation_may_come_first_or_last_or_wrap_the_others(install):
    install("hub", HUB)
    install("xa", saying("last", "trylast=True"))
    install("xb", saying("middle"))
    install("xc", saying("first", "tryfirst=True"))
    wrapper = """
        @hookimpl(wrapper=True)
        def toolcrib_hub_words(loud):
            words = yield
            return [word.upper() if loud else word for word in words]
    """
    install("xd", wrapper)
    registry = discover(["hub", "x*"])
    assert call(registry, "at_start").value == ["first", "middle", "last"]
    assert call(registry, "now").value == ["FIRST", "MIDDLE", "LAST"]


def test_instances_on_both_sides_have_their_own_settings_and_host(install):
    install("hub", HUB)
    words = "toolcrib_hub_words = hookimpl(lambda topic, settings, host: [topic, settings.key, host.name])"
    install("speaker", plugin("s", NEEDS_A_KEY, words))
    settings = {name: {"use": "speaker", "key": name.upper()} for name in "ab"}
    settings |= {"h1": {"use": "hub"}, "h2": {"use": "hub"}}
    registry = discover(list(settings), settings=settings)
    for name in ("h1_now", "h2_now"):
        assert call(registry, name).value == [["call", "A", "a"], ["call", "B", "b"]]


@pytest.mark.parametrize("stage", FAULTS)
def test_a_plugin_that_fails_at_any_stage_has_no_say(install, stage):
    install("hub", HUB)
    install("xbroken", plugin("broken", saying("broken"), FAULTS[stage]))
    install("xgood", saying("good"))
    registry = discover(["hub", "x*"])
    assert [call(registry, name).value for name in registry.names] == [["good"], ["good"], "good"]


def failing_on(topic, statement):
    return (
        NEEDS_A_KEY
        + f"""
    @hookimpl
    def toolcrib_hub_words(topic, settings):
        if topic == {topic!r}:
            {statement}(f"needs more than {{settings.key}}")
    """
    )


@pytest.mark.parametrize(
    "statement",
    ["raise OSError", "raise SystemExit", "yield 1; raise OSError", "raise NeedsSettingsError"],
)
def test_a_fault_at_start_up_costs_only_the_implementer(install, caplog, statement):
    install("hub", HUB)
    install("xbad", failing_on("start", statement))
    install("xgood", saying("good"))
    registry = discover(["hub", "x*"], settings={"xbad": {"key": "s3cret"}})
    assert call(registry, "at_start").value == ["good"]
    [message] = caplog.messages
    assert message.startswith('The plugin "xbad"')
    assert "needs more than ***" in message


def test_a_fault_of_a_plugin_that_is_named_outright_is_an_error(install):
    install("hub", HUB)
    install("bad", failing_on("start", "raise OSError"))
    with pytest.raises(ToolcribError, match=r'"bad" failed to load: OSError: needs more than \*'):
        discover(["hub", "bad"], settings={"bad": {"key": "s3cret"}})


@pytest.mark.parametrize(
    ("exception", "start"),
    [("OSError", 'The plugin "bad" failed in toolcrib_hub_words: OSError: '), ("ToolError", "")],
)
def test_a_fault_during_a_call_fails_that_call(install, caplog, exception, start):
    install("hub", HUB)
    install("bad", failing_on("call", f"raise {exception}"))
    result = call(discover(["hub", "bad"], settings={"bad": {"key": "s3cret"}}), "now")
    assert result.error == "failed"
    assert result.content.endswith(f"{start}needs more than ***")
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("toolcrib_hub_wrods = hookimpl(lambda: 1)", 'Did you mean "toolcrib_hub_words"'),
        (
            "toolcrib_hub_words = hookimpl(lambda topik: 1)",
            'no argument "topik". Did you mean "topic"',
        ),
        ("def toolcrib_hub_words(): ...", "lacks the decorator"),
        ("@hookimpl\nasync def toolcrib_hub_words(): ...", "is async"),
        ("toolcrib_hub_words = hookimpl(wrapper=True)(lambda: 1)", "does not yield"),
        (HUB, 'adds the hook toolcrib_hub_best, but so does the plugin "hub"'),
        ("toolcrib_addhooks = hookimpl(lambda: int)", "with @toolcrib.hookspec functions"),
        (HUB.replace("toolcrib_hub_best(self)", "toolcrib_tools(self)"), "one of toolcrib's own"),
        (HUB.replace("firstresult", "historic"), "not supported"),
        ("toolcrib_tools = hookimpl(lambda host: host.hook.toolcrib_hub_best())", "adds no hook"),
        (HUB.replace("_hub_", "_x_").replace('topic="start"', ""), "lacks the argument 'topic'"),
        (HUB.replace("_hub_", "_x_").replace("topic=", "topik="), "unexpected keyword argument"),
    ],
)
def test_a_mistake_costs_only_the_plugin_that_made_it(install, caplog, source, words):
    install("hub", HUB)
    install("xbad", source)
    assert discover(["hub", "x*"]).names == ["at_start", "now", "best"]
    [message] = caplog.messages
    assert message.startswith('The plugin "xbad" failed')
    assert words in message


def test_specifications_may_be_in_the_module_of_the_plugin():
    class Plugin:
        toolcrib_addhooks = staticmethod(hookimpl(lambda: Plugin))

        @hookspec
        def toolcrib_own_words(self): ...

        @hookimpl
        def toolcrib_tools(self, host):
            assert host.hook.toolcrib_own_words() == []

    assemble(Plugin())


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        ("toolcrib_hub_words = hookimpl(lambda: 1)", 'because the plugin "hub" is not loaded'),
        ("toolcrib_hub_words = hookimpl(optionalhook=True)(lambda: 1)", ""),
        ("other_words = hookimpl(optionalhook=True)(lambda: 1)", ""),
    ],
)
def test_a_plugin_works_without_the_owner_of_a_hook(install, caplog, extra, warning):
    hub = install("hub", HUB)
    install("a", plugin("a", extra))
    assert discover(["a"]).names == ["a"]
    assert warning in caplog.text if warning else not caplog.text
    assert hub not in sys.modules


@pytest.mark.parametrize(
    ("requires", "words"),
    [
        (["hub"], 'requires the plugin "hub", which is not installed'),
        (None, "If another plugin adds this hook, that plugin is not loaded"),
    ],
)
def test_an_owner_that_is_not_installed_is_explained(install, requires, words):
    install("a", plugin("a", saying("a"), requires=requires))
    with pytest.raises(ToolcribError, match=words):
        discover(["a"])


def test_assemble_loads_what_a_plugin_requires(install):
    install("base", plugin("base", NEEDS_A_KEY))
    install("hub", plugin("hub", HUB, requires=["base"]))
    module = install("a", plugin("a", saying("a"), requires=["hub"]))
    with pytest.raises(NeedsSettingsError, match='"base" needs the setting "key"'):
        assemble(module)
    env = {"TOOLCRIB_BASE_KEY": "k"}
    assert assemble(module, env=env).names == ["a"]
    assert call(assemble(module, env=env, others={"hub": {}}), "now").value == ["a"]
