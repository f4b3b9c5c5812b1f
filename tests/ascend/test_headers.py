"""Signatures come from headers, and each operator from one package. Whatever is in doubt is refused with a reason."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from opfarm_server.backends.ascend.headers import Signature, parse
from standin import StandIn, package
from standin.home import LINK

RESULTS = "uint64_t* workspaceSize, aclOpExecutor** executor"


def operator(parameters="const aclTensor* x", name="aclnnFoo", mark=""):
    return (
        f"{mark} aclnnStatus {name}GetWorkspaceSize({parameters}, {RESULTS});\n"
        f"{mark} aclnnStatus {name}(void* workspace, uint64_t size, aclOpExecutor* executor, const aclrtStream s);\n"
    )


FOO = operator()
PARSED = {"aclnnFoo": Signature("aclnnFoo", (("x", "tensor"),))}
KINDS = {
    "const aclTensor *": "tensor",
    "aclTensor const* const": "tensor",
    "struct aclTensor*": "tensor",
    "const aclScalar*": "scalar",
    "const aclIntArray*": "int_array",
    "const aclFloatArray*": "float_array",
    "const aclBoolArray*": "bool_array",
    "aclTensorList*": "tensor_list",
    "const aclScalarList*": "scalar_list",
    "const aclDataType": "dtype",
    "char*": "string",
    "const char /* a name */ *": "string",
    "bool": "bool",
    "float": "float",
    "double": "double",
    "int8_t": "int8",
    "int": "int32",
    "int32_t": "int32",
    "[[maybe_unused]] std::int32_t": "int32",
    "const int64_t": "int64",
    "uint64_t": "uint64",
}


@pytest.mark.parametrize(
    ("written", "named"), [("{} p{}", "p{}"), ("{} p{} = 0", "p{}"), ("{} p{} = {{}}", "p{}"), ("{}", "arg{}")]
)
def test_each_type_gives_its_kind(written, named):
    header = operator(", ".join(written.format(spelled, index) for index, spelled in enumerate(KINDS)))
    expected = tuple((named.format(index), kind) for index, kind in enumerate(KINDS.values()))
    assert parse(header.encode())["aclnnFoo"].parameters == expected


def test_parameters_get_distinct_names():
    signature = parse(operator("int a, int a, int arg0").encode())["aclnnFoo"]
    assert [name for name, _ in signature.parameters] == ["arg0_", "arg1", "arg0"]


def test_a_header_in_the_style_of_canns_own():
    comment = (
        "/**\n * @brief aclnnFooGetWorkspaceSize的第一段接口\n * ```mermaid\n * A[(self)] --> B{'\n#if\n * ```\n */\n"
    )
    marks = {
        "aclnnA": "ACLNN_API",
        "aclnnB": '[[deprecated("请用 aclnnAGetWorkspaceSize")]] ACLNN_API',
        "aclnnC": "ACLNN_API __attribute__((__deprecated__))",
        "aclnnD": "[[gnu::deprecated]]",
        "aclnnE": 'ACL_DEPRECATED_MESSAGE("use (A)"\n " instead")\nACL_FUNC_VISIBILITY',
    }
    body = "".join(comment + operator("char* reduction, int8_t mode", name, mark) for name, mark in marks.items())
    body += operator("op::DataType dtype", "aclnnF", "ACLNN_API")
    parsed = parse(f'#include "aclnn/aclnn_base.h"\n{for_cpp("#ifdef __cplusplus").replace(FOO, body)}'.encode())
    assert "dtype has the type op::DataType" in parsed.pop("aclnnF")
    assert parsed == {name: (name, (("reduction", "string"), ("mode", "int8"))) for name in marks}


def for_cpp(test, end="#endif"):
    return f'{test}\nextern "C" {{\n{end}\n{FOO}{test}\n}} // extern "C"\n{end} /* C++ */\n'


@pytest.mark.parametrize(
    "header",
    [
        f"/* 第一段接口 */\n// 计算\n{FOO}".encode("gbk"),
        f"#pragma once\n/* 第一段接口 */\n{for_cpp('#ifdef __cplusplus')}".replace("\n", "\r\n").encode("utf-8-sig"),
        f"// Foo.\n#ifndef FOO_H // guard\n#define FOO_H\n{for_cpp('#if defined(__cplusplus)')}#endif".encode(),
        f"#if !defined(FOO_H)\n#define FOO_H 1\n{FOO}#endif".encode(),
        for_cpp("#ifdef __cplusplus\n#if __cplusplus", "#endif\n#endif").encode(),
        f"#ifndef ACLNN_API\n#define ACLNN_API\n#endif\n{operator(mark='ACLNN_API')}".encode(),
        operator(mark='extern "C" __attribute__((visibility("default"), deprecated("use static Bar")))').encode(),
        f"/*{operator('int x')}{operator(name='aclnnGone')}*/{FOO}".encode(),
        (FOO + operator("aclTensor* again")).encode(),
    ],
    ids=["GBK", "BOM and CRLF", "guard", "#if guard", "nested", "export", "attributes", "commented out", "repeated"],
)
def test_what_surrounds_a_declaration_does_not_change_it(header):
    assert parse(header) == PARSED


@pytest.mark.parametrize(
    "parameter",
    [
        *("void* x", "uint32_t x", "unsigned int x", "long double x", "int64_t* x", "int64_t x[2]", "int64_t& x"),
        *("aclTensor x", "aclTensor** x", "unsigned char* x", "int (*x)(int)", "my::aclTensor* x", "Alias x"),
        "int x __attribute__((mode(DI)))",
    ],
)
def test_another_type_leaves_out_that_operator_alone(parameter):
    parsed = parse((operator(parameter, "aclnnBar") + FOO).encode())
    assert "which opfarm cannot pass" in parsed.pop("aclnnBar")
    assert parsed == PARSED


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (f"#if 0\n{FOO}#endif\n", "under an #if"),
        (f"#ifndef WIDE\n{FOO}#endif\n", "under an #if"),
        (f"#ifndef G\n#define G\n#else\n{FOO}#endif\n", "under an #if"),
        (operator("\n#ifdef WIDE\nint64_t x\n#else\nint x\n#endif\n"), "cannot be parsed"),
        (f"int f(int a = {{\n}});\nint broken(;\n{FOO}", "line 3 cannot be parsed: int broken"),
        (operator(mark="MY_EXPORT"), "MY_EXPORT"),
        (f"#define float double\n{operator('float x')}", "the macro float"),
        (FOO + operator("int x"), "more than one way"),
        (f"namespace mine {{\n{FOO}}}", "level of the file"),
        (operator(mark="__attribute__((ms_abi))"), "marked ms_abi"),
        (FOO.replace("executor);", 'executor) asm("other");'), "plain function"),
        (FOO.replace("aclnnStatus ", "aclnnStatus* ", 1), "plain function"),
        (FOO.replace("aclnnStatus", "void"), "does not return aclnnStatus"),
        (FOO.replace("executor);", "executor, ...);"), "does not end with"),
        (FOO.replace("uint64_t size", "uint32_t size"), "second phase takes"),
        (FOO.splitlines()[0], "aclnnFoo is not declared"),
    ],
    ids=lambda value: "header" if "\n" in value or ";" in value else value,
)
def test_a_declaration_in_doubt_is_left_out(header, reason):
    parsed = parse(header.encode())
    assert list(parsed) == ["aclnnFoo"]
    assert reason in parsed["aclnnFoo"]


# CANN cannot be unloaded, so each install gets a process.
PROGRAM = """
import json, sys
from opfarm_proto.errors import OperatorError
from opfarm_server.backends.ascend import binding, install
cann = binding.Cann(install.find())
catalogue = cann.catalogue
def answer(question):
    try:
        return eval(question)
    except OperatorError as error:
        return error.message
print(json.dumps([answer(question) for question in sys.argv[1:]]))
"""
NEG = "catalogue.signature('aclnnNeg') and catalogue.package('aclnnNeg')"
EQ = "bool(cann.phases('aclnnEqTensor', ('tensor',) * 3))"


@pytest.fixture
def ask(tmp_path):
    def ask(*questions, packages=(), **variables):
        environment = os.environ | StandIn(tmp_path, packages=packages).env | {"ASCEND_OPP_PATH": str(tmp_path)}
        command = [sys.executable, "-c", PROGRAM, *questions]
        return json.loads(subprocess.check_output(command, env=environment | variables))

    return ask


@pytest.fixture
def copy(tmp_path):
    """Copies one of the stand-in's packages into the vendors' folder."""
    return lambda name, of="probes": shutil.copytree(package(of), tmp_path / "vendors" / name)


def test_the_catalogue_has_built_in_and_custom_operators(ask):
    names, add, unknown, packages, left_out, refusal, mismatch = ask(
        "catalogue.names()",
        "catalogue.signature('aclnnAdd').parameters",
        "catalogue.signature('aclnnAd')",
        "[catalogue.package(name) for name in ('aclnnAdd', 'aclnnNeg', 'aclnnEchoMany')]",
        "catalogue.left_out()",
        "catalogue.signature('aclnnCallback')",
        "cann.phases('aclnnMul', ('tensor', 'double', 'tensor'))",
        packages=[package("probes")],
    )
    assert {"aclnnAdd", "aclnnEqTensor", "aclnnEchoMany", "aclnnCallback"} < set(names)
    assert add == [["self", "tensor"], ["other", "tensor"], ["alpha", "scalar"], ["out", "tensor"]]
    assert (unknown, packages) == (None, ["", "probes", "probes"])
    assert "context has the type void*" in refusal
    assert left_out == [["aclnn_callback.h", refusal]]
    assert "(tensor, tensor, tensor), but opfarm would pass (tensor, double, tensor)" in mismatch


def test_packages_win_in_canns_order(ask, copy, tmp_path):
    a, b, unlisted = copy("a"), copy("b"), copy("unlisted")
    shutil.move(b / "op_api/include", b / "aclnnop")
    shutil.copytree(b / "aclnnop", b / "op_api/include/aclnnop")
    (tmp_path / "vendors/kernels_only").mkdir()
    (tmp_path / "vendors/config.ini").write_text("load_priority=kernels_only, b,a\r\n")
    assert ask(NEG) == ["b"]
    assert ask(NEG, packages=[f"{unlisted}/", a]) == ["unlisted"]
    (tmp_path / "vendors/config.ini").write_text("load_priority=\n")
    assert ask(NEG) == [""]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [(None, "cannot be read"), ("load_priorty=a", "needs one line"), ("load_priority=A", "lists A, which is not")],
)
def test_a_bad_config_does_not_let_the_built_in_run(ask, copy, tmp_path, settings, cause):
    copy("a")
    if settings:
        (tmp_path / "vendors/config.ini").write_text(settings)
    refusal, unaffected = ask(NEG, EQ)
    assert cause in refusal
    assert unaffected is True


def test_a_library_that_does_not_load_does_not_let_the_built_in_run(ask, copy, tmp_path):
    broken = copy("broken", "override")
    (broken / "op_api/lib/libcust_opapi.so").write_text("cut short")
    refusal, unaffected, left_out = ask(EQ, NEG, "dict(catalogue.left_out())", packages=[broken])
    assert "custom package broken, which cannot be used: its library does not load" in refusal
    assert unaffected == ""
    assert left_out["aclnn_eq_tensor.h"] == refusal


def library(folder, code, *links):
    """Makes a package with no header."""
    (folder / "op_api/lib").mkdir(parents=True)
    command = [*LINK, "-x", "c", "-", "-x", "none", "-Wl,--no-as-needed", *links]
    subprocess.run([*command, "-o", folder / "op_api/lib/libcust_opapi.so"], input=code.encode(), check=True)
    return folder


def test_nor_does_one_that_has_no_header_for_the_operator(ask, tmp_path):
    code = "int aclnnAdd(void), absent(void); int aclnnNegGetWorkspaceSize(void) { return aclnnAdd() + absent(); }"
    refusal, only_used = ask(NEG, "catalogue.package('aclnnAdd')", packages=[library(tmp_path / "bare", code)])
    assert "custom package bare, which cannot be used: its library does not load" in refusal
    assert only_used == ""


def test_a_package_that_cannot_be_read_may_have_any_operator(ask, copy, tmp_path):
    earlier, refusal = ask(NEG, EQ, packages=[copy("a"), tmp_path / "typo"])
    assert earlier == "a"
    assert f"typo may replace this operator, but cannot be read: its folder, {tmp_path / 'typo'}, is missing" in refusal


def test_a_library_that_links_the_unsplit_one_is_not_loaded(ask, tmp_path):
    unsplit = StandIn(tmp_path).home / "lib64/libopapi.so"
    old = library(tmp_path / "old", "int aclnnNegGetWorkspaceSize(void) { return 0; }", unsplit)
    refusal, unaffected = ask(NEG, EQ, packages=[old])
    assert "its library links libopapi.so" in refusal
    assert unaffected is True
    assert (tmp_path / "violations").read_text() == ""


def test_a_custom_library_is_never_called_with_another_signature(ask, copy):
    override = copy("override", "override")
    header = override / "op_api/include/aclnn_eq_tensor.h"
    assert ask(EQ, "catalogue.package('aclnnEqTensor')", packages=[override]) == [True, "override"]
    header.write_text(operator("aclTensor* a, aclTensor* b, bool exact, aclTensor* out", "aclnnEqTensor"))
    assert "(tensor, tensor, bool, tensor), but opfarm would pass" in ask(EQ, packages=[override])[0]
    header.unlink()
    for refusal in ask(EQ, "catalogue.signature('aclnnEqTensor')", packages=[override]):
        assert "override has this operator, but no header" in refusal


def test_a_built_in_that_a_custom_library_links_is_not_taken_for_its_own(ask, tmp_path):
    linked = library(tmp_path / "linked", "", StandIn(tmp_path).home / "lib64/libopapi_math.so")
    (linked / "op_api/include").mkdir()
    (linked / "op_api/include/aclnn_neg.h").write_text(operator("int other", "aclnnNeg"))
    refusal, owner = ask(NEG, "catalogue.package('aclnnAdd')", packages=[linked])
    assert "custom package linked does not have this operator" in refusal
    assert owner == ""


def test_the_declared_operators_need_no_header(ask, tmp_path):
    shutil.copytree(StandIn(tmp_path).home / "lib64", tmp_path / "home/lib64")
    home = {"ASCEND_HOME_PATH": str(tmp_path / "home")}
    assert ask(EQ, "catalogue.names()", **home) == [True, []]
