import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extraction import measures, rig
from plantwatch import load_config
from plantwatch.invariants.equation import parse_equation
from plantwatch.invariants.invariant import read_invariants
from plantwatch_extraction.extraction import extract
from plantwatch_extraction.invariant_files import identity
from plantwatch_extraction.names import TagNames


def proposes(result, *equations):
    found = {identity(invariant.parsed) for invariant in result.invariants}
    missing = [text for text in equations if identity(parse_equation(text)) not in found]
    assert not missing, [invariant.equation for invariant in result.invariants]


def test_a_tag_list_and_a_narrative(config, documents):
    result = extract(config, documents)
    proposes(
        result,
        'd("LT-101") ~ "FT-101" + "FT-102"',
        '"ZT-101" ~ "FCV-101.OP"',
        'd("ZT-101") ~ "FCV-101.OP" + lag("ZT-101", 1)',
        '"FT-101" ~ "FIC-101.SP"',
        '"FT-101" ~ "ZT-101"',
    )
    (rule,) = (one for one in result.invariants if "switching" in one.name)
    assert '("LT-101" < 1)' in rule.equation and '("LT-101" <= 2.5)' in rule.equation
    assert (rule.document, rule.passage) == ("narrative.txt", rig.NARRATIVE[1])


@pytest.mark.parametrize(
    ("tags", "equations"),
    [
        ("TIC205.PV TIC205.SP TIC205.OP", ["TIC205.PV ~ TIC205.SP"]),
        ("XV12_CMD XV12_FB XV13_CMD XV13_FB", ["XV12_FB ~ XV12_CMD", "XV13_FB ~ XV13_CMD"]),
        ("P7A_CMD P7A_RUN P7B_CMD P7B_RUN", ["P7A_RUN ~ P7A_CMD", "P7B_RUN ~ P7B_CMD"]),
        ("LIT301 FIT301 FIT401 LIT401", ["d(LIT301) ~ FIT301", "d(LIT401) ~ FIT401"]),
        ("10-FT-201 10-FCV-201 20-FT-201", ['"10-FT-201" ~ "10-FCV-201"']),
        (
            "FeedTankLevel FeedTankInflow FeedTankOutflow FanSpeed FanSpeedSetpoint",
            ["d(FeedTankLevel) ~ FeedTankInflow + FeedTankOutflow", "FanSpeed ~ FanSpeedSetpoint"],
        ),
        (
            "tank1_level tank1_inflow tank2_level tank2_inflow valve1_cmd valve1_pos",
            [
                "d(tank1_level) ~ tank1_inflow",
                "d(tank2_level) ~ tank2_inflow",
                "valve1_pos ~ valve1_cmd",
            ],
        ),
    ],
)
def test_names_alone(tags, equations, tmp_path):
    (tmp_path / "notes.txt").write_text("A small plant.")
    result = extract(measures.write_config(tmp_path, tags.split()), [tmp_path / "notes.txt"])
    proposes(result, *equations)
    assert {one.document for one in result.invariants} == {"plant.toml"}


def test_the_config_describes_and_ignores_tags(tmp_path, documents):
    config = tmp_path / "plant.toml"
    config.write_text(
        '[plant]\nperiod = 1\n[tags]\na = {description = "Kiln speed"}\n'
        'b = {description = "Kiln speed setpoint"}\n'
        'c = {description = "Kiln speed demand", ignore = true}\n'
    )
    result = extract(config, documents)
    proposes(result, "a ~ b")
    assert all("c" not in one.parsed.tags for one in result.invariants)


def test_with_no_tags_in_the_config_the_tag_list_gives_them(config, documents, tmp_path):
    bare = measures.write_config(tmp_path / "bare")
    assert extract(bare, documents).invariants == extract(config, documents).invariants


def test_a_short_name_goes_to_the_area_of_its_section():
    names = TagNames(["P1_LIT01", "P3_LIT01", "P1_FT01", "P2_On"])
    assert names.find("the level LIT01", "P3: water treatment") == ["P3_LIT01"]
    assert names.find("LIT01 and FT01") == ["P1_LIT01", "P1_FT01"]
    assert names.find("LIT01 alone") == []
    assert names.find("On the other hand, P2_LIT01 and FT011") == []


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.text("AFLT01_-. '\"é~(", min_size=1, max_size=9), min_size=1, max_size=6, unique=True
    ),
    st.text(max_size=30),
)
def test_any_names_and_text_give_only_real_tags(tags, text):
    names = TagNames(tags)
    assert set(names.find(f"{text} {' '.join(tags)}")) <= set(tags)
    assert [names.resolve(tag) for tag in tags] == tags


def test_extract_adds_to_a_typed_file_and_changes_nothing_in_it(config, documents, run):
    typed = (
        '\ufeff# Checked on site.\r\n[[invariants]]\r\nname = "LT-101-balance-FT-101"\r\n'
        "equation = \"'FCV-101.OP' ~ 'ZT-101'\"  # reversed"
    ).encode()
    output = config.with_name("invariants.toml")
    output.write_bytes(typed)
    assert "no model ran" in run("extract", config, *documents).output
    once = output.read_bytes()
    assert once.startswith(typed) and once.count(b"\n") == once.count(b"\r\n")
    invariants = load_config(config).invariants
    assert len({identity(one.parsed) for one in invariants}) == len(invariants) > 5
    assert "Added 0" in run("extract", config, *documents, "-o", output).output
    assert output.read_bytes() == once


@pytest.mark.parametrize("name", ["plant.toml", "tags.csv"])
def test_extract_refuses_any_other_file_as_output(name, config, documents, run):
    before = config.with_name(name).read_bytes()
    result = run("extract", config, *documents, "-o", config.with_name(name), code=1)
    assert "left as it is" in result.output
    assert config.with_name(name).read_bytes() == before


def test_the_surest_hypotheses_are_kept(config, documents, tmp_path):
    result = extract(config, documents, tmp_path / "few.toml", most_hypotheses=3)
    assert read_invariants(tmp_path / "few.toml") == extract(config, documents).invariants[:3]
    assert result.refused["beyond most_hypotheses = 3"] > 0
