FROM python:3.11-slim

# A wheel or a source folder in the build context. moodwatch is never fetched by name.
ARG PACKAGE=@@package@@
# "gpu" adds the CUDA libraries. The driver comes from the host. "train" adds what retraining needs.
ARG EXTRAS=
RUN --mount=type=bind,target=/context --mount=type=cache,target=/root/.cache/pip \
    pip install --root-user-action=ignore "/context/${PACKAGE}[postgres${EXTRAS:+,$EXTRAS}]"

# A new volume takes its owner from /data.
RUN useradd --uid 10001 --create-home moodwatch && install -d -o moodwatch -g moodwatch /app /data
USER 10001
WORKDIR /app
ENV MOODWATCH_STORE=/data/moodwatch.db MOODWATCH_HOST=0.0.0.0 PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8400
ENTRYPOINT ["moodwatch"]
CMD ["run"]
