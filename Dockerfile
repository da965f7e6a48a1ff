FROM python:3.12-slim
COPY pyproject.toml README.md requirements.txt requirements-dev.txt /src/
COPY kubelapse /src/kubelapse
# The lock files serve as constraints, which may not name the project itself.
RUN grep -hv '^-' /src/requirements*.txt > /src/pins.txt \
    && pip install --no-cache-dir --constraint /src/pins.txt '/src[postgres,notify,s3,mcp]' \
    && rm -r /src
USER 65532:65532
ENV HOME=/tmp
ENTRYPOINT ["kubelapse"]
