import subprocess
import sys

import pytest

from plantwatch import PlantwatchError, load_config

PLANT = '[plant]\nperiod = "1s"\n'
INVARIANT = '[[invariants]]\nname = "a"\nequation = "{}"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[plant]\nperod = "1s"', "plant: unknown key 'perod'; did you mean 'period'?"),
        ("[plant]", "plant.period: this key is required"),
        ('[plant]\nperiod = "1 fortnight"', "plant.period: '1 fortnight' is not a length of time"),
        ("[plant]\nperiod = 1s", "line 2"),
        ("[plant]\nperiod = \u201c1s\u201d", "curly quotes"),
        (PLANT + 'invariants = ["C:\\Users\\x.toml"]', "single quotes"),
        (PLANT + 'timezone = "Europe/Berln"', "did you mean 'Europe/Berlin'?"),
        (PLANT + "[[sink]]", "did you mean 'sinks'?"),
        (PLANT + '[sinks]\ntype = "console"', "double brackets"),
        (PLANT + '[[sources]]\ntype = "mqt"', "did you mean 'mqtt'?"),
        (PLANT + '[[sources]]\nhost = "x"', "sources[1].type: this key is required"),
        (PLANT + '[[sources]]\ntype = "mqtt"\nhots = "x"', "did you mean 'host'?"),
        (PLANT + '[tags]\nLIT01 = { units = "m" }', "tags.LIT01: unknown key 'units'"),
        (PLANT + INVARIANT.format("y ~"), "invariants[1].equation: at character 4"),
        (PLANT + INVARIANT.format("y ~ x") + INVARIANT.format("y ~ z"), "two different invariants"),
        (PLANT + "x = " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(tmp_path, text, message):
    path = tmp_path / "plant.toml"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(PlantwatchError) as error:
        load_config(path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


def test_a_config_saved_by_notepad_reads_the_same(tmp_path):
    path = tmp_path / "plant.toml"
    text = PLANT + '[tags]\nT1 = { unit = "°C" }\n'
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_config(path).tags["T1"].unit == "°C"
    path.write_text(text, encoding="cp1252")
    with pytest.raises(PlantwatchError, match="line 4: not UTF-8"):
        load_config(path)


def test_invariants_beside_the_config_are_used_unless_it_lists_others(tmp_path):
    (tmp_path / "invariants.toml").write_text(INVARIANT.format("y ~ x"))
    path = tmp_path / "plant.toml"
    path.write_text(PLANT)
    assert [one.equation for one in load_config(path).invariants] == ["y ~ x"]
    path.write_text(PLANT + "invariants = []")
    assert load_config(path).invariants == []


def test_help_and_check_import_nothing_heavy(tmp_path):
    path = tmp_path / "plant.toml"
    path.write_text(PLANT + '[[sinks]]\ntype = "console"')
    program = (
        "import sys; from plantwatch.cli import build_cli\n"
        "for words in (['--help'], ['check', sys.argv[1]]):\n"
        "    build_cli()(words, standalone_mode=False)\n"
        "print('loaded', sorted({'pandas', 'numba', 'scipy', 'pyarrow', 'jax'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert done.stdout.endswith("loaded []\n"), done.stdout + done.stderr
