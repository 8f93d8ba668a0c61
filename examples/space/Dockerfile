FROM python:3.11-slim
RUN useradd --create-home --uid 1000 user
COPY *.whl /wheel/
RUN pip install --no-cache-dir "$(ls /wheel/*.whl)[studio,video]"
USER user
WORKDIR /home/user
CMD ["styldiff", "studio", "--host", "0.0.0.0", "--port", "7860"]
