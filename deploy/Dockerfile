# The full image has the compilers that lz4 and OpenCC need.
FROM python:3.15.1-trixie AS build
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY textcls textcls
COPY workers workers
COPY deploy/install.sh deploy/entrypoint.sh deploy/warm_up.py deploy/
ARG EXTRAS=
RUN sh deploy/install.sh /opt/textcls

FROM python:3.15.1-slim-trixie
RUN useradd --uid 10001 --user-group --no-create-home textcls \
    && install --directory --owner textcls --group textcls /var/lib/textcls
COPY --from=build /opt/textcls /opt/textcls
ENV PATH=/opt/textcls/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    TEXTCLS_METRICS_HOST=0.0.0.0 \
    TEXTCLS_MODEL_DIR=/var/lib/textcls
USER 10001:10001
EXPOSE 8080 9464 9465 9466 9467
ENTRYPOINT ["/opt/textcls/bin/entrypoint.sh"]
CMD ["worker"]
