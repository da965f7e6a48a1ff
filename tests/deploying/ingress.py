"""A real nginx in front of two replicas that take turns."""

import os

from tests.tools import installed_programs
from tests.waiting import free_port

_CONFIG = """
{user} daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  log_format turns '$upstream_addr $uri'; access_log turns.log turns;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream replicas {{ {servers} }}
  server {{
    listen 127.0.0.1:{port};
    location {location} {{
      proxy_pass http://replicas{rewritten};
      proxy_http_version 1.1;
      proxy_set_header Host $http_host;
      proxy_set_header Upgrade $http_upgrade;
      proxy_set_header Connection $http_connection;
    }}
  }}
}}
"""


def serve_below_a_path(product, is_stripped, **settings):
    """Returns the public address, and each replica's own."""
    port = free_port()
    root = f"http://127.0.0.1:{port}/kubelapse"
    product.configure(dashboard_url=root, **settings)
    replicas = [product.serve("--no-collect").url.removeprefix("http://") for _ in range(2)]
    (product.home / "nginx.conf").write_text(
        _CONFIG.format(
            servers=" ".join(f"server {one};" for one in replicas),
            port=port,
            # Run as root, it looks for a group named nobody, which Debian lacks.
            user="user root;" * (os.geteuid() == 0),
            location="/kubelapse" + "/" * is_stripped,
            rewritten="/" * is_stripped,
        )
    )
    nginx = installed_programs("nginx") / "nginx"
    product.start_peer(nginx, "-e", "stderr", "-p", product.home, "-c", "nginx.conf").wait_until_serving(
        port, "/kubelapse/healthz"
    )
    return root, replicas
