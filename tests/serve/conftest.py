import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import requests
import uvicorn

import mslight
from mslight.calls.caller import CallOptions
from mslight.serve.app import make_app
from mslight.serve.service import Service

TOKEN = "letmein"


@dataclass
class Client:
    """A laboratory's own software."""

    url: str
    output: Path
    token: str = TOKEN

    def ask(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}"} | options.pop("headers", {})
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(method, self.url + path, headers=headers, timeout=300, **options)

    def predict(self, *files, **others):
        """A file is a path, or a name with its bytes."""
        fields = [*(("files", file) for file in files), *others.items()]
        parts = [
            (key, (file.name, file.read_bytes()) if isinstance(file, Path) else file)
            for key, file in fields
        ]
        return self.ask("POST", "predict", files=parts)

    def history(self):
        return self.ask("POST", "history", json={}).text


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serve a model from a thread of this process, which is quicker to start."""
    monkeypatch.setenv("MSLIGHT_CACHE", os.environ["MSLIGHT_CACHE"])  # the server moves it
    with ExitStack() as stack:

        def start(model, most_bytes=10**8):
            (output := tmp_path / "served").mkdir(exist_ok=True)
            service = Service(mslight.load_model(model), CallOptions(), output, "cpu", most_bytes)
            listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            app = make_app(service, TOKEN, ["127.0.0.1"])
            server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return Client(f"http://127.0.0.1:{listener.getsockname()[1]}/", output)

        yield start


@pytest.fixture
def script(tmp_path):
    """Start `mslight-serve` as a user does, and give the process and its client."""
    with ExitStack() as stack:

        def start(model):
            words = [f"model={model}", "port=0", f"output={tmp_path / 'served'}"]
            process = subprocess.Popen(
                [Path(sys.executable).with_name("mslight-serve"), *words],
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            )  # fmt: skip
            stack.enter_context(process)
            stack.callback(process.kill)
            said = process.stdout.readline()
            found = re.fullmatch(r"Open (http://127.0.0.1:\d+/)\?token=(\w{48})\n", said)
            assert found, said
            return process, Client(found[1], tmp_path / "served", found[2])

        yield start


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    """A model of simulated spectra, and the sheet of its files. It never saw the first four."""
    from mslight.methods.spectra.simulate import simulate_spectra

    folder = tmp_path_factory.mktemp("bench")
    simulate_spectra(folder, patients=30, replicates=1, points=3000, peaks=30)
    words = ["save=logistic", "baselines=[logistic]", "cv.folds=3", "trainer.max_epochs=1",
             "stacks.full.trees.settings.n_estimators=5", "report=false"]  # fmt: skip
    sheet = pd.read_csv(folder / "samples.csv").dropna(subset="label")
    sheet["file"] = [folder / name for name in sheet["file"]]
    mslight.train(["experiment=spectra", f"output={folder}/run", *words], samples=sheet[4:])
    return folder / "run/model", sheet
