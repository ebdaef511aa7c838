"""Runs llama.cpp's server on loopback. The arguments are the model's name and the port."""

import os
import signal
import sys

import psutil
import xllamacpp

from rolecall.models.local import CONTEXT_TOKENS, check_weights, weights_of
from rolecall.processes import run_process
from rolecall.services import Services

PROMPT_CACHE_MB = 1024


def serve(services: Services) -> None:
    name, port = sys.argv[1:]
    if name == "local" and not weights_of(name).exists():
        from rolecall.models.local.weights import fetch_default_model

        fetch_default_model()
    check_weights(name)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count() or 1
    threads = min(allowed, max(2, psutil.cpu_count(logical=False) or allowed))
    options = xllamacpp.CommonParams()
    options.model.path = str(weights_of(name))
    options.hostnames, options.port = ["127.0.0.1"], int(port)
    options.api_keys = [os.environ["ROLECALL_LOCAL_KEY"]]
    own = services.settings.of_model(name)
    options.n_parallel = own.max_in_flight or 1  # each slot takes a whole context's memory
    options.n_ctx = options.n_parallel * (own.context_window or CONTEXT_TOKENS)
    options.cache_ram_mib = PROMPT_CACHE_MB
    options.cpuparams.n_threads = options.cpuparams_batch.n_threads = threads
    options.ui = False
    options.verbosity = 1
    try:
        server = xllamacpp.Server(options)
    except RuntimeError as error:
        sys.exit(f"Error: llama.cpp cannot load {weights_of(name)}: {error}")
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    while server:
        signal.pause()


run_process(serve)
