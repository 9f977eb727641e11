"""A real PgBouncer in transaction mode, in front of a test server."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

_SETTINGS = """
[databases]
* = host=127.0.0.1 port={server}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users{port}
pool_mode = transaction
default_pool_size = {sessions}
server_round_robin = 1
"""


def program():
    return shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def pgbouncer(cluster, database, *, sessions):
    """Gives a URL by which every client shares that many of the server's sessions."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (cluster.folder / f"users{port}").write_text(f'"admin" "{cluster.password}"\n')
    settings = cluster.folder / f"pgbouncer{port}.ini"
    settings.write_text(_SETTINGS.format(server=cluster.port, port=port, sessions=sessions))
    with subprocess.Popen([program(), "-q", settings], cwd=cluster.folder, user=cluster.user) as running:
        try:
            while not _listens(port):
                assert running.poll() is None, "PgBouncer did not start"
                time.sleep(0.02)
            yield cluster.url(database).replace(f":{cluster.port}/", f":{port}/")
        finally:
            running.kill()


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
