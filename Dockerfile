FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
# Add others, such as duckdb, with --build-arg EXTRAS=...
ARG EXTRAS=postgres,providers,slack,teams
RUN python -m venv --without-pip /opt/trunkline \
    && pip --python /opt/trunkline/bin/python install --no-cache-dir --constraint constraints.txt ".[$EXTRAS]"

FROM python:3.13-slim
RUN useradd --uid 10001 --home-dir /data --create-home trunkline
COPY --from=build /opt/trunkline /opt/trunkline
ENV PATH=/opt/trunkline/bin:$PATH
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["trunkline"]
CMD ["serve", "--host", "0.0.0.0"]
