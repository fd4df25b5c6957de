FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/fcd \
    && /opt/fcd/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgresql,hdfs]'

FROM build AS build-spark
RUN /opt/fcd/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[spark]'

FROM python:3.11-slim AS fcd
COPY --from=build /opt/fcd /opt/fcd
# A new volume takes this folder's owner.
RUN useradd --system --uid 8000 fcd && install --directory --owner fcd --mode 700 /var/lib/fcd
USER 8000
ENV PATH=/opt/fcd/bin:$PATH FCD_HOME=/var/lib/fcd
EXPOSE 8000
ENTRYPOINT ["fcd"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

# For the measurers' Spark workers, and for Spark's own master and workers.
FROM fcd AS spark
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends default-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build-spark /opt/fcd /opt/fcd
USER 8000
ENV PYSPARK_PYTHON=/opt/fcd/bin/python

FROM fcd
