"""`make run`: serves the current context or, where there is no kubeconfig at all, the demo."""

import argparse
import os
import sys
from pathlib import Path

from kubelapse.base.errors import KubelapseError
from kubelapse.config.load import load_settings
from kubelapse.kube.auth.kubeconfig import NoKubeconfigError, find_context


def command(arguments):
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--port")
    given, others = parser.parse_known_args(arguments)
    try:
        if not others:
            find_context(load_settings().kubeconfig, None)
    except NoKubeconfigError:
        print("There is no kubeconfig on this machine, so this is the demo.", file=sys.stderr, flush=True)
        return ["demo", *(["--port", given.port] if given.port else [])]
    except KubelapseError:
        # `serve` says what is wrong.
        pass
    return ["serve", *arguments]


if __name__ == "__main__":
    program = Path(sys.executable).with_name("kubelapse")
    os.execv(program, [program, *command(sys.argv[1:])])
