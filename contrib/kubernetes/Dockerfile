# One image for a city's controllers and its sessions. From the repository's root:
#
#   docker build -f contrib/kubernetes/Dockerfile --build-context city=path/to/my-city -t my-city:1 .

FROM rust:1-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path cli --features kubernetes --root /usr/local

FROM debian:bookworm-slim
# Add the agents' own programs here.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 gc
COPY --from=build /usr/local/bin/gc /usr/local/bin/gc
COPY --from=city --chown=1000:1000 . /city
USER 1000
WORKDIR /city
CMD ["gc", "start", "--foreground"]
