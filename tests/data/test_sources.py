import dataclasses
import gzip
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from denoiselab import data
from denoiselab.data import named
from denoiselab.data.sources import Source
from denoiselab.errors import UserError
from denoiselab.settings.data import parse_data

# The archive's name, its two members, and whether it stores pixels column by column.
LAYOUTS = {
    "mnist-rot": ("mnist_rotation_new", "mnist_all_rotation_normalized_float", "train_valid", True),
    "mnist-back-rand": ("mnist_background_random", "mnist_background_random", "train", True),
    "mnist-back-image": ("mnist_background_images", "mnist_background_images", "train", True),
    "mnist-rot-back-image": (
        "mnist_rotation_back_image_new",
        "mnist_all_background_images_rotation_normalized",
        "train_valid",
        True,
    ),
    "rectangles": ("rectangles", "rectangles", "train", False),
    "rectangles-image": ("rectangles_images", "rectangles_im", "train", False),
}
IMAGES = np.random.RandomState(0).rand(9, 28, 28)
LABELS = np.arange(9) % 2
ROT, ROT_PATH = parse_data({"name": "mnist-rot"}), "/mnist-rot/mnist_rotation_new.zip"


@pytest.fixture
def mirror(monkeypatch, tmp_path):
    """A server on loopback. It sends `files`, each without its last `cut` bytes."""

    class Mirror(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if self.path not in server.files:
                return self.send_error(404)
            content = server.files[self.path]
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) - server.cut])

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.files, server.asked, server.cut = {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DENOISELAB_MIRROR", server.url)
        monkeypatch.setenv("DENOISELAB_DATA", str(tmp_path / "given"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def publish(mirror, monkeypatch):
    """Serve a nine-row archive in a set's real layout, and expect its checksum."""

    def publish(name):
        archive, stem, train, by_column = LAYOUTS[name]
        rows = np.column_stack([IMAGES.reshape(9, 784, order="F" if by_column else "C"), LABELS])
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as zipped:
            for member, part in {"test": rows[6:], train: rows[:6]}.items():
                with zipped.open(f"{stem}_{member}.amat", "w") as file:
                    np.savetxt(file, part, "   %.7e", delimiter="")
        mirror.files[f"/{name}/{archive}.zip"] = content.getvalue()
        known = named.SETS[name]
        small = dataclasses.replace(known.archive, sha1=hashlib.sha1(content.getvalue()).hexdigest())
        monkeypatch.setitem(named.SETS, name, dataclasses.replace(known, rows=(4, 2, 3), archive=small))
        return content.getvalue()

    return publish


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@pytest.mark.parametrize("name", LAYOUTS)
def test_an_original_archive_is_downloaded_split_and_turned_upright(name, publish, load):
    publish(name)
    for split, rows in zip(load(name).splits, [slice(0, 4), slice(4, 6), slice(6, 9)]):
        np.testing.assert_allclose(split.x.reshape(-1, 28, 28), IMAGES[rows], atol=1e-7)
        assert list(split.y) == list(LABELS[rows])


def test_a_missing_archive_is_named_with_its_place_and_the_rebuilt_set(mirror, tmp_path):
    with pytest.raises(UserError, match=r"404.*\n.*data.source=rebuilt") as error:
        data.prepare(ROT)
    assert f"{tmp_path}/given{ROT_PATH}" in str(error.value)


def test_a_truncated_download_is_not_kept_and_the_next_try_succeeds(mirror, publish, own_cache):
    publish("mnist-rot")
    mirror.cut = 100
    with pytest.raises(UserError, match="truncated"):
        data.prepare(ROT)
    assert [path for path in own_cache.rglob("*.zip*") if path.suffix != ".lock"] == []
    mirror.cut = 0
    assert data.load(ROT).shape == (4, 2, 3, 784, 10, 0)


def test_a_download_with_the_wrong_checksum_is_not_kept(mirror, publish, own_cache):
    mirror.files[ROT_PATH] = publish("mnist-rot") + b"!"
    with pytest.raises(UserError, match="wrong checksum"):
        data.prepare(ROT)
    assert list(own_cache.rglob("*.zip")) == []


def test_a_given_file_is_used_and_is_reported_once_corrupt_although_the_set_is_cached(
    mirror, publish, tmp_path
):
    content, path = publish("mnist-rot"), tmp_path / f"given{ROT_PATH}"
    put(path, content)
    data.prepare(ROT)
    put(path, content[:-1])
    with pytest.raises(UserError, match=r"mnist_rotation_new\.zip is corrupt"):
        data.prepare(ROT)
    path.unlink()
    data.prepare(ROT)
    assert mirror.asked == []


def test_planning_needs_no_file(mirror, own_cache):
    assert data.describe(ROT) == (10_000, 2_000, 50_000, 784, 10, 0)
    assert data.checksum(ROT) != data.checksum(parse_data({"name": "mnist-rot", "source": "rebuilt"}))
    assert mirror.asked == []
    assert not own_cache.exists()


def letters(*mirrors):
    return Source("set", "abc.gz", "md5:900150983cd24fb0d6963f7d28e17f72", mirrors)  # RFC 1321's "abc"


def test_the_next_mirror_is_tried_when_one_fails(mirror, monkeypatch):
    monkeypatch.delenv("DENOISELAB_MIRROR")
    mirror.files["/second/abc.gz"] = gzip.compress(b"abc")
    assert letters(f"{mirror.url}/first/", f"{mirror.url}/second/").fetch().name == "abc.gz"
    assert mirror.asked == ["/first/abc.gz", "/second/abc.gz"]


@pytest.mark.parametrize(
    ("name", "content"), [("abc", b"abc"), ("abc.gz", b"abc"), ("abc.gz", gzip.compress(b"abc", 1, mtime=0))]
)
def test_a_file_is_accepted_however_it_is_packed(name, content, mirror, tmp_path):
    put(tmp_path / "given/set" / name, content)
    assert letters().fetch() == tmp_path / "given/set" / name


def test_a_broken_gzip_file_is_named(mirror, tmp_path):
    put(tmp_path / "given/set/abc.gz", gzip.compress(b"abc")[:-6])
    with pytest.raises(UserError, match=r"abc\.gz: it is corrupt.*\nReplace it"):
        letters().fetch()
