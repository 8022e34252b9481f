"""The selection, against the real index; the transfer, against a small S3 server on loopback."""

import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from frequencyct.experiments import load
from frequencyct.experiments.commands.download import select
from frequencyct.experiments.datasets.named import NAMED_DATASETS

idc_index = pytest.importorskip("idc_index")

PATIENT = "LIDC-IDRI-0002"


@pytest.fixture(scope="module")
def client():
    return idc_index.IDCClient.client()


def test_the_fixed_patients_are_in_the_index_and_no_projections_are_taken(client):
    found = {
        name: select(client.index, NAMED_DATASETS[name], None, ())
        for name in ("open", "lidc", "mayo2020")
    }
    assert {name: (len(own), own.PatientID.nunique()) for name, own in found.items()} == {
        "open": (19, 19),
        "lidc": (59, 59),
        "mayo2020": (40, 20),
    }
    assert set(found["mayo2020"].sop_class_name) == {"CT Image Storage"}
    assert set(found["open"].PatientID) == set(NAMED_DATASETS["open"].rows)
    assert len(select(client.index, NAMED_DATASETS["lidc"], "test", ())) == 10


def test_a_dry_run_states_size_and_licence(cli):
    output = cli("download", "open", "--data", "ct", "--dry-run")
    assert "19 patients, 1.5 GB" in output and "CC BY 3.0" in output and "CC BY 4.0" in output
    assert not Path("ct").exists()


def test_what_cannot_be_downloaded(cli, monkeypatch):
    assert "aapm.org" in cli("download", "mayo2016", "--data", "ct")
    dry = "--data", "ct", "--dry-run"
    assert "Did you mean lidc?" in cli("download", "LIDC", *dry, code=2)
    assert "unknown patient" in cli("download", "lidc", "--patient", "LIDC-IDRI-0238", *dry, code=2)
    usage = shutil.disk_usage(".")._replace(free=10**9)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "only 1.0 GB free" in cli("download", "lidc", *dry, code=2)
    monkeypatch.setitem(sys.modules, "idc_index", None)
    assert "'.[download]'" in cli("download", "lidc", *dry, code=2)


class Bucket(BaseHTTPRequestHandler):
    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        key = url.path.split("/", 2)[-1]
        if prefix := parse_qs(url.query).get("prefix"):
            items = "".join(
                f"<Contents><Key>{name}</Key><Size>{len(data)}</Size>"
                "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"
                for name, data in objects.items()
                if name.startswith(prefix[0])
            )
            status, body = 200, f"<ListBucketResult>{items}</ListBucketResult>".encode()
        elif key in self.server.refused:
            status, body = 403, b"<Error><Code>AccessDenied</Code></Error>"
        else:
            status, body = 200, objects[key]
            self.server.sent.append(key)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(client, monkeypatch, write_dicom, anatomy, cli):
    """It serves three slices as one real series, and the index is told their size."""
    row = select(client.index, NAMED_DATASETS["lidc"], None, [PATIENT]).iloc[[0]].copy()
    tags = {"PatientID": PATIENT, "SeriesInstanceUID": row.SeriesInstanceUID.item()}
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as own:
        own.sent, own.refused, own.objects = [], set(), {}
        for z in range(3):
            file = write_dicom(Path("source.dcm"), anatomy(PATIENT, z), z=z, **tags)
            own.objects[f"{row.crdc_series_uuid.item()}/{z}.dcm"] = file.read_bytes()
        row["instanceCount"], row["series_size_MB"] = 3, sum(map(len, own.objects.values())) / 1e6
        monkeypatch.setattr(client, "index", row)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, "127.0.0.1")
        arguments = "lidc", "--data", "my 'ct'", "--patient", PATIENT
        mirror = "--mirror", f"http://127.0.0.1:{own.server_port}"
        own.download = lambda code=0: cli("download", *arguments, *mirror, code=code)
        threading.Thread(target=own.serve_forever).start()
        yield own
        own.shutdown()


def test_a_broken_transfer_is_never_swept_and_is_resumed(server, run):
    first, second, third = server.objects
    server.refused = {third}
    output = server.download(code=1)
    assert output.index("CC BY 3.0") < output.index("[1/1]") < output.index("2 of 3 files")
    sweep = "--data", "my 'ct'", "dataset=lidc", "method=fbp", "dose=0.1"
    assert "not under --data" in run(*sweep, code=2)
    cut = next(Path("my 'ct'").rglob("1.dcm"))
    cut.write_bytes(cut.read_bytes()[:-50])
    cut.with_name("2.dcm8841").write_bytes(b"left by a killed transfer")
    server.refused, server.sent = set(), []
    server.download()
    assert sorted(server.sent) == [second, third]
    assert [file.name for file in Path("my 'ct'").iterdir()] == ["lidc_idri"]
    assert next(Path("my 'ct'").rglob("0.dcm")).read_bytes() == server.objects[first]
    run(*sweep)
    assert list(load("out").rows.slice) == [0, 1, 2]
    assert "0 bytes are still to get" in server.download() and len(server.sent) == 2


def test_what_arrives_is_checked_and_later_damage_is_mended(server):
    key, good = next(iter(server.objects.items()))
    server.objects[key] = bytes(len(good))
    assert "1 file damaged" in server.download(code=1)
    server.objects[key] = good
    server.download()
    (file,) = Path("my 'ct'").rglob("0.dcm")
    file.write_bytes(good[:500])
    file.with_name("notes.txt").write_text("mine")
    server.download()
    assert file.read_bytes() == good and file.with_name("notes.txt").read_text() == "mine"
