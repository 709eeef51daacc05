"""`mslight-serve`: keep a model loaded, behind a page and an API."""

import os
import secrets
import socket
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveInt

from mslight.arguments import checked
from mslight.commands import app
from mslight.commands.checks import check_model
from mslight.errors import InputError


def _serve(config: dict[str, Any]) -> None:
    check_model(config)
    app.allow_local_imports()
    import uvicorn

    from mslight.quiet import quiet
    from mslight.serve.app import make_app
    from mslight.serve.guard import LOOPBACK
    from mslight.serve.service import Service
    from mslight.study.output import claim
    from mslight.study.saved import call_options, load_model

    options = call_options(**config)
    most_bytes = checked("max_upload_mb", config["max_upload_mb"], PositiveInt) * 10**6
    host, output = str(config["host"]), Path(config["output"])
    names = [*LOOPBACK, host, *checked("hosts", config["hosts"], list[str])]
    given = os.environ.get("MSLIGHT_TOKEN")
    token = given or secrets.token_hex(24)
    with quiet():
        model = load_model(str(config["model"]), config["trust"])
    with claim(output, []), _listen(host, config["port"]) as listener:
        service = Service(model, options, output, config["accelerator"], most_bytes)
        site = make_app(service, token, [name.lower() for name in names])
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        opening = f"{address}, and give it MSLIGHT_TOKEN" if given else f"{address}?token={token}"
        print(f"Open {opening}\nCalls are logged in {output}. Ctrl+C stops the server.", flush=True)
        # Its log of requests would show the token, and anything else that an address holds.
        settings = uvicorn.Config(
            site, access_log=False, log_level="error", lifespan="off", ws="none"
        )
        uvicorn.Server(settings).run([listener])


def _listen(host: str, port: object) -> socket.socket:
    number = checked("port", port, Annotated[int, Field(ge=0, le=65535)])
    try:
        return socket.create_server(
            (host, number), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"{host}:{number} cannot be opened ({error.strerror}). Choose another port."
        ) from None


def main() -> None:
    app.run_app(_serve, app.CONF / "serve", "serve")
