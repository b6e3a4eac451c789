# docs/install.md says how to build and push this image.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETOS TARGETARCH
ARG VERSION=dev
WORKDIR /src
COPY . .
# The Makefile stamps the versions, from which feature gates derive.
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH make bin/gpulane-scheduler VERSION=$VERSION

FROM scratch
COPY --from=build /src/bin/gpulane-scheduler /gpulane-scheduler
USER 65532:65532
ENTRYPOINT ["/gpulane-scheduler"]
