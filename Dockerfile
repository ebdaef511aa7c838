# One image for the manager, the workers, the dashboard and Chroma.
FROM python:3.11.13-slim-bookworm

# Add here whatever your projects' tests need, such as node or a compiler.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git make \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY shared /source/shared
COPY manager /source/manager
COPY workers /source/workers
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --create-home rolecall \
 && install --directory --owner rolecall --group rolecall /data /cache /storage \
 && git config --system --add safe.directory '*'
USER 10001
WORKDIR /home/rolecall
ENV XDG_CACHE_HOME=/cache

CMD ["rolecall", "--help"]
