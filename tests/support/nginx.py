"""A real nginx in front of servers on loopback."""

import socket
import subprocess
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.servers import free_port, program, until


@asynccontextmanager
async def nginx(*urls, read_timeout="60s"):
    """It has nginx's defaults, buffering included, apart from the timeout."""
    port = free_port()
    servers = "".join(f"server {url.removeprefix('http://')} fail_timeout=1s;" for url in urls)
    with tempfile.TemporaryDirectory() as folder:
        temporary = "".join(
            f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        Path(folder, "nginx.conf").write_text(f"""
            daemon off; master_process off; pid {folder}/pid; events {{ worker_connections 4096; }}
            http {{
                access_log off; {temporary}
                upstream behind {{ {servers} }}
                server {{
                    listen 127.0.0.1:{port};
                    location / {{
                        proxy_pass http://behind;
                        proxy_set_header Host $http_host;
                        proxy_read_timeout {read_timeout};
                    }}
                }}
            }}""")
        command = [program("nginx", "/usr/sbin"), "-c", f"{folder}/nginx.conf", "-e", f"{folder}/log"]
        with subprocess.Popen(command) as process:
            try:
                await until(lambda: _listens(port))
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
