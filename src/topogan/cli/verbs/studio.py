"""topogan studio"""

import webbrowser
from contextlib import suppress
from threading import Thread

from topogan.cli.job import Job
from topogan.editor.session import Session
from topogan.errors import InputError, require_flag
from topogan.extras import require_extra


def run(job: Job) -> None:
    config = job.config
    if job.number is not None:
        raise InputError("the studio cannot be swept.\nLeave -m out, and list models: model=[a,b].")
    require_flag("browser", config["browser"])
    require_extra("studio", "the studio", "starlette", "uvicorn")
    from topogan.editor.server import LOOPBACK, build_server, listen

    with listen(config["port"]) as listener:
        session = Session(str(config["problem"]), config["model"])
        # The first design loads the model and the solver, and is then ready for the first screen.
        session.answer(
            {"kind": "design", "document": session.document, "designer": session.shown[0]}
        )
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        print(f"The studio is at {address} until you press Ctrl-C.", flush=True)
        if config["browser"]:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            build_server(session).run([listener])
