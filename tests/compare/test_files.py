"""`opfarm compare`: formats, layouts and exit codes."""

import json
import os
import pickle
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

VALUES = np.arange(24, dtype="f4").reshape(2, 3, 4) / 4
HALF = VALUES.astype("f2")
WRONG = np.where(VALUES == 5.5, np.float32(7), VALUES)  # At [1, 2, 2].


def save(path, content):
    """With the library that owns the format. `content` is an array or a dict of them."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    named = content if isinstance(content, dict) else {"x": content}
    match Path(path).suffix:
        case ".bin":
            Path(path).write_bytes(content.tobytes())
        case ".npy":
            np.save(path, content)
        case ".npz":
            np.savez_compressed(path, **named)
        case ".safetensors":
            pytest.importorskip("safetensors.numpy").save_file(named, path)
        case ".pt":
            torch = pytest.importorskip("torch")
            tensors = {name: torch.from_numpy(array) for name, array in named.items()}
            torch.save(tensors if content is named else tensors["x"], path)
    return path


def mismatches(result):
    return [each["index"] for pair in result.pairs for each in pair["report"]["first_mismatches"]]


FORMATS = [".npy", ".npz", ".safetensors", ".pt", ".bin"]


@pytest.mark.parametrize("theirs", FORMATS)
@pytest.mark.parametrize("ours", FORMATS)
def test_formats_mix(compare, ours, theirs):
    flags = ("--actual-dtype", "float16", "--dtype", "float32")
    assert compare(save("a" + ours, HALF), save("b" + theirs, VALUES), *flags).code == 0
    result = compare("a" + ours, save("c" + theirs, WRONG), *flags)
    assert (result.code, mismatches(result)) == (1, [[22] if ours == theirs == ".bin" else [1, 2, 2]])


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_dtypes_that_numpy_lacks(compare, name):
    golden = save("golden.npy", np.float32([1, -2, 0.5]))
    save("a.npy", np.load(golden).astype(getattr(ml_dtypes, name)))
    assert compare("a.npy", golden).code == (0 if name == "float8_e5m2" else 2)
    assert compare("a.npy", golden, "--dtype", name).code == 0
    torch = pytest.importorskip("torch")
    tensor = torch.tensor([1, -2, 0.5]).to(getattr(torch, name))
    torch.save(tensor, "a.pt")
    pytest.importorskip("safetensors.torch").save_file({"x": tensor}, "a.safetensors")
    for path in ("a.pt", "a.safetensors"):
        result = compare(path, golden)
        assert (result.code, result.pairs[0]["report"]["actual_dtype"]) == (0, name)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".pt"])
def test_a_report_is_the_same_in_any_order_and_on_any_number_of_threads(compare, cpu_session, monkeypatch, suffix):
    monkeypatch.setattr("opfarm._compare_files.readers._WINDOW_BYTES", 1)
    monkeypatch.setattr("opfarm._compare_files.readers._MAPPED_BYTES", 1 << 20)
    actual, golden = np.random.default_rng(0).standard_normal((2, 13, 301, 270), np.float32)
    expected = compare(save("plain.npy", actual), save("golden.npy", golden)).pairs[0]["report"]
    resident = cpu_session.compare(actual, golden)
    assert (expected["cosine"], expected["mere"]) == (resident.cosine, resident.mere)
    turned = np.asfortranarray(actual.astype("f4" if suffix == ".pt" else ">f4"))
    assert compare(save("a" + suffix, turned), "golden.npy").pairs[0]["report"] == expected


LAYOUTS = {
    "kernel tests": ("output.bin", HALF, "golden.bin", HALF, "--dtype", "float16"),
    "kernel tests with dtypes": ("float16_output_t_add.bin", HALF, "float16_golden_t_add.bin", HALF),
    "TTK": ("case/output_0_float16.bin", HALF, "case/golden_0_float32.bin", VALUES),
    "TTK with a shape": ("output_0_float16.bin", HALF, "golden_0_float32__shape_2x3x4.bin", VALUES),
    "TTK with a scalar": ("output_0_float16.bin", HALF[1, 0, 0], "golden_0_float__shape_scalar.bin", VALUES[1, 0, 0]),
    "msopst": ("case_output_0.bin", HALF, "case_expect_output_0_float.bin", VALUES, "--actual-dtype", "float16"),
}


@pytest.mark.parametrize("folders", [("d", "d"), ("a", "b")], ids=["one folder", "two folders"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_layouts_in_use(compare, layout, folders):
    output, actual, golden_name, golden, *flags = LAYOUTS[layout]
    paths = [save(f"{folders[0]}/{output}", actual), save(f"{folders[1]}/{golden_name}", golden)]
    result = compare(*dict.fromkeys(folders), *flags)
    (pair,) = result.pairs
    assert (result.code, Path(pair["actual"]), Path(pair["golden"])) == (0, *map(Path, paths))
    assert pair["report"]["actual_shape"] == (list(golden.shape) if "shape" in golden_name else [24])
    save(paths[0], actual + np.float16(1))
    assert compare(*dict.fromkeys(folders), *flags).code == 1


@pytest.mark.parametrize("suffix", [".pt", ".npy"])
def test_msprobes_dumps_pair_by_name_and_not_by_order(compare, suffix):
    for folder, numbers in (("npu", (1, 2, 10)), ("cpu", (2, 10, 3))):
        for number in numbers:
            save(f"{folder}/Functional.relu.{number}.forward.output.0{suffix}", VALUES + number)
    result = compare("npu", "cpu")
    assert (result.code, sorted(pair["status"] for pair in result.pairs)) == (1, ["failed"] * 2 + ["passed"] * 2)
    assert f"relu.1.forward.output.0{suffix} has no golden" in result.text
    assert f"relu.3.forward.output.0{suffix} has no output" in result.text


def test_dtype_words_settle_a_pairing_only_if_they_settle_all_of_it(compare):
    for role in ("output", "golden"):
        save(f"float16_{role}_add.bin", HALF)
        save(f"float32_{role}_add.bin", WRONG)
    save("input.bin", VALUES)
    result = compare(".")
    assert (result.code, len(result.pairs)) == (0, 2)
    assert "input.bin" in result.text
    os.remove("float32_output_add.bin")
    result = compare(".")
    assert result.code == 2
    assert "ambiguous" in result.text


@pytest.mark.parametrize("suffix", [".npz", ".safetensors", ".pt"])
def test_tensors_in_a_file_pair_by_name(compare, suffix):
    actual = save("a" + suffix, {"output_0": VALUES, "output_1": WRONG})
    assert compare(actual, save("b.npz", {"golden_1": WRONG, "golden_0": VALUES})).code == 0
    result = compare(actual, save("c.npz", {"golden_1": WRONG}))
    assert result.code == 1
    assert f"{actual}:output_0 has no golden" in result.text


def test_flags_tell_only_what_a_file_does_not_know(compare):
    flags = ("--dtype", "int8", "--shape", "96")
    assert compare(save("a.npy", VALUES), save("b.npy", VALUES), *flags).code == 0
    result = compare(save("a_float32.bin", VALUES), save("b_float32.bin", WRONG), "--dtype", "int32", "--shape", "4,6")
    assert (result.pairs[0]["report"]["actual_dtype"], mismatches(result)) == ("int32", [[3, 4]])


def test_options_reach_the_rule(compare):
    paths = save("a.npy", np.float32([1, np.nan])), save("b.npy", np.float32([1.5, np.nan]))
    assert compare(*paths, "--atol", "0.5").code == 1
    assert compare(*paths, "--atol", "0.5", "--equal-nan").code == 0
    assert compare(*paths, "--rtol", "0.34", "--equal-nan").code == 0
    for flags in (["--atol", "nan"], ["--rule", "exact", "--rtol", "1"], ["--dtype", "half"], ["--shape", "-1"]):
        assert compare(*paths, *flags).code == 2


def written(path, data):
    Path(path).write_bytes(data)
    return path


def cut(suffix, count=5):
    return lambda: written("bad" + suffix, Path(save("bad" + suffix, VALUES)).read_bytes()[:-count])


class Bomb:
    def __reduce__(self):
        return os.mkdir, ("exploded",)


def pickled_pt():
    pytest.importorskip("torch").save(Bomb(), "bad.pt")
    return "bad.pt"


def huge_npy():
    with open("bad.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (2**50,)})
    return "bad.npy"


def huge_safetensors():
    header = json.dumps({"x": {"dtype": "F32", "shape": [2**50], "data_offsets": [0, 2**52]}}).encode()
    return written("bad.safetensors", len(header).to_bytes(8, "little") + header)


def flipped_npz():
    np.savez("bad.npz", x=VALUES)
    return written("bad.npz", Path("bad.npz").read_bytes().replace(VALUES.tobytes(), WRONG.tobytes()))


def linked():
    os.link("golden.npy", "bad.npy")
    return "bad.npy"


BAD = {
    "mismatch": (lambda: save("bad.npy", WRONG), 1, "1 of 24"),
    "NaN": (lambda: save("bad.npy", VALUES * np.nan), 1, "NaN"),
    "reshaped": (lambda: save("bad.npy", VALUES.ravel()), 1, "shapes differ"),
    "broadcast": (lambda: save("bad.npy", VALUES[None]), 1, "shapes differ"),
    "short": (lambda: save("bad_float.bin", VALUES[:1]), 1, "too short"),
    "long": (lambda: written("bad_float.bin", VALUES.tobytes() + b"\0"), 1, "too long"),
    "empty": (lambda: written("bad_float.bin", b""), 1, "is empty"),
    **{f"truncated {suffix}": (cut(suffix), 2, "truncated") for suffix in (".npy", ".safetensors", ".pt")},
    "truncated .npz": (cut(".npz"), 2, "zip"),
    "truncated header": (cut(".npy", 190), 2, "truncated"),
    "flipped": (flipped_npz, 2, "CRC"),
    "missing": (lambda: "bad.npy", 2, "no such file"),
    "unknown format": (lambda: written("bad.txt", b"1"), 2, "unknown format"),
    "pickle": (lambda: written("bad.npy", pickle.dumps(Bomb())), 2, "pickle"),
    "objects": (lambda: save("bad.npy", np.array([Bomb()])), 2, "pickle"),
    "objects in .npz": (lambda: save("bad.npz", np.array([Bomb()])), 2, "pickle"),
    "pickled .pt": (pickled_pt, 2, "pickle"),
    "no dtype": (lambda: save("bad.bin", VALUES), 2, "unknown dtype"),
    "two dtypes": (lambda: save("bad_int32_float32.bin", VALUES), 2, "unknown dtype"),
    "strings": (lambda: save("bad.npy", np.array(["a"])), 2, "unknown dtype"),
    "huge .npy": (huge_npy, 2, "claims"),
    "huge .safetensors": (huge_safetensors, 2, "claims"),
    "same file": (linked, 2, "same file"),
}


@pytest.mark.parametrize("case", BAD)
def test_no_false_pass(compare, case):
    make, code, cause = BAD[case]
    golden = save("golden.npy", VALUES)
    result = compare(path := make(), golden)
    assert result.code == code
    assert path in result.text
    assert cause in result.text
    assert not os.path.exists("exploded")


def test_two_raw_files_must_be_whole_and_of_one_length(compare):
    for sizes in ((0, 0), (4, 8), (8, 4), (6, 6)):
        paths = written("a.bin", bytes(sizes[0])), written("b.bin", bytes(sizes[1]))
        assert compare(*paths, "--dtype", "float32").code == 1


def test_comparing_no_element_at_all_is_an_error(compare):
    assert compare(".").code == 2
    result = compare(save("output_0.npy", VALUES[:0]), save("golden_0.npy", VALUES[:0]))
    assert result.code == 2
    assert "no element was compared in output_0.npy" in result.text
    save("output_1.npy", VALUES), save("golden_1.npy", VALUES)
    assert compare(".").code == 0
    assert compare(".", ".").code == 2


def test_a_bad_file_stops_nothing_and_the_highest_code_wins(compare):
    for name, content in {"0": VALUES, "1": WRONG, "deep/2": VALUES, "3": VALUES}.items():
        save(f"a/{name}.npy", content), save(f"b/{name}.npy", VALUES)
    written("a/0.npy", b"")
    os.remove("a/3.npy")
    os.symlink("nowhere", "a/3.npy")
    os.symlink("..", "a/deep/loop")
    result = compare("a", "b")
    assert (result.code, [pair["status"] for pair in result.pairs]) == (2, ["error", "failed", "error", "passed"])
