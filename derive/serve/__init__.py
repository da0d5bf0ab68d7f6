"""The local page: type a loss, see its derivation."""

from __future__ import annotations


def serve(port: int, browser: bool) -> None:
    """Serves the page on this machine until interrupted. Port 0 takes any free one."""
    import webbrowser
    from threading import Thread

    from derive.serve.server import Server

    with Server(port) as server:
        print(f"derive is at {server.url} (Ctrl+C stops it)", flush=True)
        if browser:
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()  # some browsers never return
        server.run()
