"""The dashboards against Grafana's own TypeScript types, from npm."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from servers import program, unavailable

PACKAGES = ["@grafana/schema@12.4.11", "typescript@5.9.3"]
PANELS = {
    "stat": "Stat",
    "table": "Table",
    "timeseries": "TimeSeries",
    "state-timeline": "StateTimeline",
}
# JSON holds an enum's value, where the types want the enum itself.
PRELUDE = """
import type { Dashboard, FieldConfig, Panel } from "@grafana/schema";
type Json<T> = T extends string ? `${T}` : T extends number ? number
  : T extends (infer U)[] ? Json<U>[] : T extends object ? { [K in keyof T]: Json<T[K]> } : T;
"""


@pytest.fixture(scope="module")
def modules():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "plantwatch-tests")
    folder = cache / re.sub(r"\W+", "-", " ".join(PACKAGES)).strip("-")
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        options = ["--no-audit", "--no-fund", "--ignore-scripts", "--prefix", folder]
        done = subprocess.run([program("npm"), "install", *options, *PACKAGES], capture_output=True)
        if done.returncode:
            unavailable("npm could not install Grafana's schema")
        (folder / "installed").touch()
    return folder / "node_modules"


def typescript(board):
    """The dashboard as typed constants. Its type leaves a panel's own options open, so those
    and each override are checked apart."""
    lines = [PRELUDE]
    for kind, name in PANELS.items():
        module = f"{kind.replace('-', '')}/panelcfg/x/{name}PanelCfg_types.gen"
        lines.append(
            f'import type * as {name} from "@grafana/schema/dist/esm/raw/composable/{module}";'
        )

    def typed(kind, value):
        lines.append(f"export const c{len(lines)}: Json<{kind}> = {json.dumps(value)};")

    board = json.loads(json.dumps(board))
    for variable in board["templating"]["list"]:
        for key in ("auto", "auto_min", "auto_count"):  # the SDK's, for interval variables
            variable.pop(key, None)
    for annotation in board["annotations"]["list"]:
        del annotation["target"]  # its keys are the datasource's, as are those of a panel's
    for panel in board["panels"]:
        name, config = PANELS[panel["type"]], panel["fieldConfig"]
        typed(f"{name}.Options", panel["options"])
        custom = config["defaults"].get("custom", {})
        for one in (one for override in config["overrides"] for one in override["properties"]):
            if (key := one["id"].removeprefix("custom.")) == one["id"]:
                typed("FieldConfig", {key: one["value"]})
            else:
                typed(f"Partial<{name}.FieldConfig>", {key: one["value"]})
        if custom:
            extra = ' & Pick<TimeSeries.FieldConfig, "spanNulls">' * (name == "StateTimeline")
            typed(f"{name}.FieldConfig{extra}", custom)
    typed("Dashboard", board)
    return "\n".join(lines)


def test_dashboards_pass_grafanas_schema_and_misspelt_ones_fail(
    modules, trained, grafana, tmp_path
):
    (tmp_path / "node_modules").symlink_to(modules)
    texts = {name: typescript(board) for name, board in grafana(trained.path).boards.items()}
    for key in ("graphTooltip", "gridPos", "colorMode", "axisSoftMax", "wrapText", "dashed"):
        assert f'"{key}"' in texts["overview"]
        texts[f"wrong_{key}"] = texts["overview"].replace(f'"{key}"', f'"{key}x"')
    for name, text in texts.items():
        (tmp_path / f"{name}.ts").write_text(text)
    options = "--strict --noEmit --skipLibCheck --module esnext --moduleResolution bundler"
    command = [program("node"), modules / "typescript/bin/tsc", *options.split()]
    output = subprocess.run(
        [*command, *(f"{name}.ts" for name in texts)], cwd=tmp_path, capture_output=True, text=True
    ).stdout
    failed = set(re.findall(r"^(\w+)\.ts\(", output, re.MULTILINE))
    assert failed == {name for name in texts if name.startswith("wrong_")}, output[:6000]
