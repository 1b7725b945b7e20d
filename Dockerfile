# One image for batch runs. It uses a GPU when it is given one, and the CPU otherwise.
# CuPy and the kernel compiler come from PyPI, so the host needs only its driver.
FROM python:3.12-slim

COPY pyproject.toml README.md /opt/source/
COPY gpumdr /opt/source/gpumdr
COPY kernels /opt/source/kernels
RUN python3 -m venv /opt/gpumdr
RUN /opt/gpumdr/bin/pip install --quiet --no-cache-dir "/opt/source[cuda12,vcf,dask]"

ENV PATH=/opt/gpumdr/bin:$PATH
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

USER 65534:65534
WORKDIR /data
ENTRYPOINT ["gpumdr"]
CMD ["--help"]
