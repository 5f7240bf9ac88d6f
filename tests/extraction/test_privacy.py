"""Nothing but the configured endpoint is contacted."""

import json
import os
import subprocess
import sys

from extraction import rig
from extraction.loopback import Loopback
from extraction.test_documents import write_docx, write_html, write_pdf, write_pptx
from plantwatch_extraction.extraction import extract

# Runs the program in a fresh interpreter, which notes every connection, look-up and child process
# and blocks all but the allowed one. Native code is beyond its sight, so it also refuses to import
# a library that reports its use until the program has switched that off.
GUARDED = """
import atexit, json, os, sys

allowed, seen = ("127.0.0.1", int(sys.argv.pop(1))), set()
switches = {"unstructured": "DO_NOT_TRACK", "onnxruntime": "ORT_DISABLE_TELEMETRY"}

def audit(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        target = arguments[1]
    elif event == "socket.getaddrinfo":
        target = arguments[:2]
    elif event in ("socket.gethostbyname", "urllib.Request", "subprocess.Popen", "os.system"):
        target = arguments[0]
    else:
        return
    if target != "uname":  # Python's own way to name the processor
        seen.add("endpoint" if target == allowed else f"{event} {target}")
    if target != allowed:
        raise PermissionError(event)

class Imports:
    def find_spec(self, name, *rest):
        if name in switches and os.environ.get(switches[name]) != "1":
            seen.add(f"{name} would report its use")
            raise PermissionError(name)

for name in switches.values():
    os.environ.pop(name, None)
sys.meta_path.insert(0, Imports())
sys.addaudithook(audit)
atexit.register(lambda: print(json.dumps(sorted(seen))))
from plantwatch.cli import main
main()
"""


def contacted(port, *arguments, **variables):
    command = [sys.executable, "-c", GUARDED, str(port), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_a_whole_run_contacts_only_the_endpoint(config, documents, embedding_folder, tmp_path):
    writers = {"docx": write_docx, "pptx": write_pptx, "html": write_html, "pdf": write_pdf}
    for suffix, write in writers.items():
        documents.append(tmp_path / f"manual.{suffix}")
        write(documents[-1])
    with Loopback(rig.compliant) as server, Loopback(rig.compliant) as elsewhere:
        (tmp_path / "linked.html").write_text(f'<p>A tank.</p><img src="{elsewhere.url}/a.png">')
        settings = {"endpoint": server.url, "model": "m", "vision_model": "m"}
        settings["embedding_folder"] = embedding_folder
        with config.open("a") as file:
            file.writelines(["[extract]\n", *(f"{k} = '{v}'\n" for k, v in settings.items())])
        lures = dict.fromkeys(["OPENAI_BASE_URL", "HTTP_PROXY", "ALL_PROXY"], elsewhere.url)
        arguments = ["extract", config, *documents, tmp_path / "linked.html"]
        assert contacted(server.port, *arguments, NO_PROXY="", no_proxy="", **lures) == ["endpoint"]
    assert server.requests and not elsewhere.requests


def test_with_no_endpoint_nothing_is_contacted(config, documents):
    with Loopback(rig.compliant) as elsewhere:
        variables = {"OPENAI_BASE_URL": elsewhere.url, "OPENAI_API_KEY": "key"}
        assert contacted(0, "extract", config, *documents, **variables) == []


def test_a_redirect_is_not_followed(config, documents):
    with Loopback(rig.compliant) as elsewhere:
        moved = (307, b"moved", {"Location": f"{elsewhere.url}/chat/completions"})
        with Loopback(lambda request: moved) as server:
            result = extract(config, documents, endpoint=server.url, model="m")
    assert "307" in result.usage.stopped and not elsewhere.requests
