"""CPU references, as plug-ins."""

import re
import warnings

import pytest

import opfarm

pytestmark = pytest.mark.parametrize("kind", ["cpu"])


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        ("aclnnOddImport", "no_such_module:reference of probes, cannot be used: ModuleNotFoundError"),
        ("aclnnOddAnnotation", "options is annotated <class 'dict'>, but must be np.ndarray, "),
        ("aclnnOddTwice", "in each of probes and rival; uninstall all but one"),
        ("aclnnAdd", 'needs a reference: .*aclnnAdd = "module:function" under .*"opfarm.references"'),
    ],
)
def test_an_operator_without_one_usable_reference_is_refused(session, operator, message):
    with pytest.raises(opfarm.OperatorError, match=message):
        session.run(operator)


def test_a_reference_does_not_replace_a_declared_operator(session):
    assert session.eq([1, 2], [1, 3]).tolist() == [True, False]


def test_a_reference_that_may_not_be_called_is_not_imported(session, farms, plugins):
    assert session.operators["aclnnMul"].refusal
    assert "aclnnMul" in list(session.operators)
    assert not (plugins / f"leaves_a_mark.py.{farms('cpu').device(0).worker_pid}.mark").exists()


def test_names_that_python_or_the_methods_have_taken(session):
    out = session.empty(3, "int64")
    session.run("aclnnOddNames", operator=1, lambda_=2, repeatable=3, out=out)
    assert out.numpy().tolist() == [1, 2, 3]
    _, executor = session.get_workspace_size("aclnnOddNames", 4, **{"lambda": 5}, repeatable_=6, out=out)
    session.execute(executor)
    assert out.numpy().tolist() == [4, 5, 6]
    with pytest.raises(opfarm.OperatorError, match="no value came for repeatable_"):
        session.get_workspace_size("aclnnOddNames", 1, 2, repeatable=3, out=out)


def test_a_reference_that_fails_spoils_its_output_and_nothing_else(farm):
    with farm.connect(exclusive=True) as session:
        for operator, message in {
            "aclnnOddRaises": r"raised ValueError: rank 7 is too high \(probe_references.py, line \d+\)",
            "aclnnOddExits": "raised SystemExit: 3",
            "aclnnOddReturns": r"returned a value.*out\[\.\.\.\] = result",
        }.items():
            out = session.empty(1, "float32")
            with pytest.raises(opfarm.KernelFault, match=f"{operator}: its CPU reference {message}"):
                session.run(operator, out)
            with pytest.raises(opfarm.KernelFault):
                out.numpy()
        assert session.eq(1, 1)


def test_a_card_never_falls_back_on_a_reference(kind, farms):
    done = farms("card").run("ops", "aclnnOdd*")
    assert (done.returncode, done.stdout) == (1, "No operator matches 'aclnnOdd*'.\n")


def test_a_private_server_allows_them_all_and_warns_of_what_a_farm_will_want(kind, plugins, monkeypatch):
    monkeypatch.syspath_prepend(plugins)
    with opfarm.connect() as session:
        x = session.upload([1, 2], "float32")
        with pytest.warns(UserWarning, match="shared server aclnnReverse will need an exclusive session") as caught:
            session.run("aclnnReverse", x, x)
        assert caught[0].filename == __file__
        assert x.numpy().tolist() == [2, 1]


def test_a_private_server_can_be_held_to_a_farms_patterns(kind, plugins, monkeypatch):
    monkeypatch.syspath_prepend(plugins)
    monkeypatch.setenv("OPFARM_ALLOW_OPERATORS", "aclnnRev*")
    with opfarm.connect(exclusive=True) as session, warnings.catch_warnings():
        warnings.simplefilter("error")
        x = session.upload([1, 2], "float32")
        session.run("aclnnReverse", x, x)
        with pytest.raises(opfarm.OperatorError, match="not allowed"):
            session.run("aclnnNeg", x, x)


def test_a_reference_that_crashes_a_private_server_is_named(kind, plugins, monkeypatch, capfd):
    monkeypatch.syspath_prepend(plugins)
    with pytest.raises(opfarm.SessionLost), opfarm.connect(exclusive=True) as session:
        session.run("aclnnSegfault", False, None)
    assert re.search(r'probe_references.py", line \d+ in segfault', capfd.readouterr().err)
