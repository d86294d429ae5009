# UNTESTED: no Docker engine was at hand where this was written. The two commands that it rests on,
# `./dev package` and installing the result, are tried by `./dev package --prove`.
FROM debian:12-slim AS build
WORKDIR /freshet
COPY . .
RUN ./dev package --output /package

FROM debian:12-slim
COPY --from=build /package /package
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates /package/*.deb \
    && rm -rf /package /var/lib/apt/lists/* \
    && chmod 0755 /etc/freshet
USER freshet
WORKDIR /var/lib/freshet
VOLUME /var/lib/freshet
EXPOSE 6380 8380
HEALTHCHECK CMD ["freshet", "status", "--config", "/etc/freshet/freshet.yaml"]
ENTRYPOINT ["freshet"]
CMD ["run", "--config", "/etc/freshet/freshet.yaml"]
