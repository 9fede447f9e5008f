# One image for a city's controllers and its sessions. From the repository's root:
#
#   docker build -f contrib/kubernetes/Dockerfile --build-context city=path/to/my-city -t my-city:1 .

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path cli --features kubernetes --root /usr/local

# Of `.gc`, only site.toml and the fetched packs belong in an image. The rest may hold secrets.
FROM debian:bookworm-slim AS files
COPY --from=city . /city
RUN rm -rf /city/.gc/store* /city/.gc/api-* /city/.gc/controller.* /city/.gc/runtimes /city/.gc/bin

FROM debian:bookworm-slim
# Add the agents' own programs here.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 gc
COPY --from=build /usr/local/bin/gc /usr/local/bin/gc
COPY --from=files --chown=1000:1000 /city /city
USER 1000
WORKDIR /city
CMD ["gc", "start", "--foreground"]
