name: baseline-rt

services:
  baseline-rt:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: baseline-rt
    environment:
      BASELINE_RT_TOKEN: ${BASELINE_RT_TOKEN:?set it to a long random string}
    ports:
      - "127.0.0.1:8256:8256"
    volumes:
      - data:/data
    init: true
    restart: unless-stopped
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
